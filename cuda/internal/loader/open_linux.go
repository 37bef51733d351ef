//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

type handle uintptr

func open(name string) (handle, error) {
	const alreadyLoadedOnly = 4 // RTLD_NOLOAD
	mode := purego.RTLD_NOW | purego.RTLD_LOCAL
	planted := ""
	if !filepath.IsAbs(name) {
		planted = inWorkingDirectory(name)
	}
	if planted != "" {
		mode |= alreadyLoadedOnly
	}

	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	h, err := purego.Dlopen(name, mode)
	switch {
	case err == nil:
		return handle(h), nil
	case planted != "":
		return 0, fmt.Errorf("a relative entry in LD_LIBRARY_PATH would load %s from the working directory", planted)
	case isAbsent(name, err.Error()):
		return 0, errAbsent
	default:
		return 0, err
	}
}

// isAbsent tells a missing library from a library with a missing dependency, by
// glibc's and musl's wording.
func isAbsent(name, message string) bool {
	return !filepath.IsAbs(name) && (strings.HasPrefix(message, name+": cannot open shared object file") ||
		message == "Error loading shared library "+name+": No such file or directory")
}

func (h handle) close() { _ = purego.Dlclose(uintptr(h)) }

func (h handle) lookUp(name string) abi.Func {
	address, _ := purego.Dlsym(uintptr(h), name) // a missing symbol has address 0
	return abi.Func{Address: address}
}

// path finds the file that holds the library's cuInit, or returns "".
func (h handle) path() string {
	address := h.lookUp(abi.Table[abi.Init].Name).Address
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil || address < start || address >= end {
			continue
		}
		if _, path, ok := strings.Cut(line, " /"); ok {
			return "/" + strings.TrimSuffix(path, "\n")
		}
	}
	return ""
}
