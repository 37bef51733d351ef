// Package loader finds the CUDA driver library, and passes over stubs and
// unusable files on the way.
package loader

import (
	"errors"
	"fmt"
	"io/fs"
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
	// Damaged means that a file was there and should have worked. An absent file
	// or the toolkit's stub is what a machine without a driver looks like.
	Damaged bool
}

var (
	errAbsent = errors.New("not found")
	errStub   = errors.New("it is the CUDA toolkit's stub, which is only for linking")
)

// loaded gives one Library to each handle, so that managers can tell that they
// share a driver. A driver is never unloaded: it has threads of its own.
var loaded struct {
	sync.Mutex
	byHandle map[handle]*abi.Library
}

// Find loads the library called name, or searches for the driver if name is
// empty. Without a library, it returns what it tried.
func Find(name string) (*abi.Library, []Attempt) {
	if name != "" {
		return first([]string{name})
	}
	return first(candidates(""))
}

func first(names []string) (*abi.Library, []Attempt) {
	loaded.Lock()
	defer loaded.Unlock()
	var attempts []Attempt
	for _, name := range names {
		lib, err := load(name)
		if err == nil {
			return lib, nil
		}
		attempts = append(attempts, Attempt{name, err.Error(), !errors.Is(err, errAbsent) && !errors.Is(err, errStub)})
	}
	return nil, attempts
}

func load(name string) (*abi.Library, error) {
	if filepath.IsAbs(name) {
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return nil, errAbsent
		}
	} else if strings.ContainsAny(name, `/\:`) {
		return nil, errors.New("a relative path depends on the working directory; give an absolute one")
	}
	h, err := open(name)
	if err != nil {
		return nil, err
	}
	if lib := loaded.byHandle[h]; lib != nil {
		h.close()
		return lib, nil
	}
	lib, err := bind(h, name)
	if err != nil {
		// While a stub stays open, the system loader returns it for libcuda.so.1.
		h.close()
		return nil, err
	}
	if loaded.byHandle == nil {
		loaded.byHandle = map[handle]*abi.Library{}
	}
	loaded.byHandle[h] = lib
	return lib, nil
}

func bind(h handle, name string) (lib *abi.Library, err error) {
	path := h.path()
	if path == "" {
		path = name
	}
	if isStub(h) {
		err = errStub
	} else {
		lib, err = abi.Bind(path, h.lookUp)
	}
	if err != nil && path != name {
		err = fmt.Errorf("found at %s, but %w", path, err)
	}
	return lib, err
}

func isStub(h handle) bool {
	const stubLibrary = 34
	getVersion := h.lookUp(abi.Table[abi.DriverGetVersion].Name)
	frame := abi.GetFrame()
	defer frame.Free()
	return getVersion.Present() && getVersion.Call(frame.Args(frame.Slot(0))) == stubLibrary
}
