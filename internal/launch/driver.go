package launch

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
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
	name, file := driverName, ""
	if named := cuda.LibraryFromEnvironment(); named != "" {
		name, file = named, named
	} else if files := driversOnLibraryPath(); len(files) > 0 {
		file, _ = filepath.Abs(files[0])
		// Package cuda refuses to search a relative entry that has a driver, and a program does not.
		if slices.ContainsFunc(files, func(other string) bool { return !filepath.IsAbs(other) }) {
			name = cmp.Or(file, name)
		}
	}
	if filepath.IsAbs(file) && isCutShort(file) {
		return Driver{}, fmt.Errorf("%w: %q is cut short", cuda.ErrDriverBroken, file)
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

// driversOnLibraryPath returns the files with the driver's name, in the order of LD_LIBRARY_PATH.
func driversOnLibraryPath() (files []string) {
	for _, dir := range shim.SplitLibraryPath(os.Getenv("LD_LIBRARY_PATH")) {
		file := filepath.Join(dir, driverName)
		if _, err := os.Stat(file); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// isCutShort reports whether a library ends before its headers say that it does, as after a
// copy onto a full disk. The system loader would crash on it, and take this process along.
func isCutShort(path string) bool {
	library, err := elf.Open(path)
	if err == nil {
		_ = library.Close()
		return false
	}
	info, _ := os.Stat(path) // an empty file is only a placeholder, which package cuda passes over
	return (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && info != nil && info.Size() > 0
}
