// Package loader finds the CUDA driver library, and passes over stubs and
// unusable files on the way.
package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

// Attempt is a candidate that was passed over.
type Attempt struct {
	Name   string
	Reason string
	// Damaged means that a file was there and should have worked.
	Damaged bool
}

// absence is a reason that a machine without a driver would give too.
type absence string

func (a absence) Error() string { return string(a) }

const (
	errAbsent      absence = "not found"
	errStub        absence = "it is the CUDA toolkit's stub, which is only for linking"
	errPlaceholder absence = "it is empty or a directory, as left in an image where a driver was once mounted"
	errHidden      absence = "this user may not look in its directory"
)

// loaded gives one Library to each handle, so that managers can tell that they
// share a driver. A driver that has been handed out is never unloaded: it may have
// threads of its own.
var loaded = struct {
	sync.Mutex
	byHandle map[handle]*abi.Library
}{byHandle: map[handle]*abi.Library{}}

// FromEnvironment returns CUDACTX_LIBRARY without the quotes and line end that
// env files leave. A privileged program gets "": whoever started it must not
// choose its code.
func FromEnvironment() string {
	name := strings.Trim(os.Getenv("CUDACTX_LIBRARY"), " \t\r\n\"'")
	if name != "" && privileged() {
		return ""
	}
	return name
}

// Find loads the library called name, or searches for the driver if name is
// empty. Without a library, it returns what it tried.
func Find(name string) (*abi.Library, []Attempt) { return find("", name) }

// find is Find with the known places below root, which is empty except in tests.
func find(root, name string) (*abi.Library, []Attempt) {
	loaded.Lock()
	defer loaded.Unlock()
	h, lib, attempts := search(root, name)
	if lib == nil {
		return nil, attempts
	}
	if known := loaded.byHandle[h]; known != nil {
		h.close()
		known.BindAgain()
		return known, nil
	}
	// search bound the library's own functions. Calls go through a preloaded layer's instead.
	lib, err := abi.Bind(lib.Path(), h.lookUp)
	if err != nil {
		h.close()
		return nil, []Attempt{{name, err.Error(), true}}
	}
	loaded.byHandle[h] = lib
	return lib, nil
}

// Location is where a driver is.
type Location struct {
	// Path is the file itself, and OpenedAs the path by which the system loader found it.
	Path, OpenedAs string
	// Loaded is true if the driver is in the process.
	Loaded bool
}

// Locate is Find for the driver's location alone. It unloads a driver that only it has loaded.
func Locate(name string) (Location, []Attempt) {
	loaded.Lock()
	defer loaded.Unlock()
	h, lib, attempts := search("", name)
	if lib == nil {
		return Location{}, attempts
	}
	location := Location{Path: lib.Path(), OpenedAs: h.openedAs()}
	h.close()
	location.Loaded = isLoaded(location.OpenedAs)
	return location, nil
}

// search opens the library called name, or the first candidate that is a driver. It needs
// the lock of loaded.
func search(root, name string) (handle, *abi.Library, []Attempt) {
	names := []string{name}
	if name == "" {
		names = candidates(root)
	}
	var attempts []Attempt
	for _, candidate := range names {
		h, lib, err := load(candidate)
		if err == nil {
			return h, lib, nil
		}
		// A user who names a library says that it is there, so one that is hidden is damage.
		damaged := !errors.As(err, new(absence)) || (name != "" && errors.Is(err, errHidden))
		attempts = append(attempts, Attempt{candidate, err.Error(), damaged})
	}
	return 0, nil, attempts
}

func load(name string) (handle, *abi.Library, error) {
	if filepath.IsAbs(name) {
		if err := checkFile(name); err != nil {
			return 0, nil, err
		}
	} else if strings.ContainsAny(name, `/\:`) {
		return 0, nil, errors.New("a relative path depends on the working directory; give an absolute one")
	}
	h, err := open(name)
	if err != nil {
		return 0, nil, err
	}
	if known := loaded.byHandle[h]; known != nil {
		return h, known, nil
	}
	lib, err := bind(h, name)
	if err != nil {
		// While a stub stays open, the system loader returns it for libcuda.so.1.
		h.close()
		return 0, nil, err
	}
	return h, lib, nil
}

// checkFile returns the absence, if there is no library at path to try.
func checkFile(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrPermission):
		return errHidden
	case err != nil:
		return errAbsent
	case info.IsDir() || info.Size() == 0:
		return errPlaceholder
	}
	return nil
}

func bind(h handle, name string) (lib *abi.Library, err error) {
	path := h.path()
	if path == "" {
		path = name
	}
	if isStub(h) {
		err = errStub
	} else {
		lib, err = abi.Bind(path, h.lookUpOwn)
	}
	if err != nil && path != name {
		err = foundAt(path, err)
	}
	return lib, err
}

func foundAt(path string, err error) error { return fmt.Errorf("found at %s, but %w", path, err) }

func isStub(h handle) bool {
	const stubLibrary, oldStubLibrary = 34, math.MaxUint32 // older stubs answer -1
	getVersion := h.lookUpOwn(abi.Table[abi.DriverGetVersion].Name)
	if !getVersion.Present() {
		return false
	}
	frame := abi.GetFrame()
	defer frame.Free()
	code := getVersion.Call(frame.Args(frame.Slot(0)))
	return code == stubLibrary || code == oldStubLibrary
}
