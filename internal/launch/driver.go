package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// driverName is what programs ask the system loader for.
const driverName = "libcuda.so.1"

// Driver is the driver that a program would load if this process started it now.
type Driver struct {
	// Path is absolute, and is the name by which the system loader finds the driver. The
	// file behind it changes with an upgrade, and may differ on another node.
	Path string
	// Shim is the one that stands in front of it already, or nil.
	Shim *control.Shim
}

// FindDriver finds the driver, and does not start it.
func FindDriver() (Driver, error) {
	if !shim.Supported {
		return Driver{}, shim.ErrUnsupported
	}
	name := cuda.LibraryFromEnvironment()
	if name == "" {
		name = nameForSystemLoader()
	}
	path, loaded, err := cuda.FindLibrary(name)
	if errors.Is(err, cuda.ErrNoDriver) {
		// Package cuda knows more places, and a program that uses it would find a driver there.
		path, loaded, err = cuda.FindLibrary("")
	}
	if err != nil || !loaded { // a shim is never unloaded, so there is none
		return Driver{Path: path}, err
	}
	driver, err := cuda.LoadLibrary(path)
	if err != nil {
		return Driver{}, err
	}
	return Driver{path, control.In(driver)}, nil
}

// nameForSystemLoader returns the name for which package cuda loads what the system loader
// would give a program. Package cuda refuses a driver in a relative entry of LD_LIBRARY_PATH,
// and a program does not, so where there is one the search is made here.
func nameForSystemLoader() string {
	files := shim.SplitLibraryPath(os.Getenv("LD_LIBRARY_PATH"))
	for i, dir := range files {
		files[i] = filepath.Join(dir, driverName)
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
	if slices.ContainsFunc(files, func(file string) bool { return !filepath.IsAbs(file) }) {
		if first, err := filepath.Abs(files[0]); err == nil {
			return first
		}
	}
	return driverName
}
