//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader

// A GPU-sharing layer, such as HAMi, preloads a dlsym that answers the driver's names with
// its own hooks, whatever the handle. Calls must go through those, or the layer could not
// do its job. But what a library is, and where it lies, must be asked of the library itself.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

// lookUp returns the function to call for one of the library's, which may be a layer's hook.
func (h handle) lookUp(name string) abi.Func {
	if h.lookUpOwn(name).Address == 0 { // a hook for it would have nothing to call
		return abi.Func{}
	}
	address, _ := purego.Dlsym(uintptr(h), name)
	return abi.Func{Address: address}
}

// lookUpOwn finds a function in the library or its dependencies, and never a layer's hook.
// Nor does it wake the layer, which would load the driver permanently.
func (h handle) lookUpOwn(name string) abi.Func {
	text, err := unix.BytePtrFromString(name)
	if err != nil {
		return abi.Func{}
	}
	address, _, _ := purego.SyscallN(systemDlsym(), uintptr(h), uintptr(unsafe.Pointer(text)))
	return abi.Func{Address: address}
}

// systemDlsym is the address of the C library's dlsym. A search that starts at libdl
// leaves out the preloaded libraries.
var systemDlsym = sync.OnceValue(func() uintptr {
	libdl, _ := purego.Dlopen("libdl.so.2", openMode) // if that fails, 0 stands for the whole process
	address, _ := purego.Dlsym(libdl, "dlsym")
	return address
})

// driverAddress returns an address in the driver's own code, or 0. Libraries that replace
// some of the driver's functions leave this one alone.
func (h handle) driverAddress() uintptr {
	return h.lookUpOwn(abi.Table[abi.DriverGetVersion].Name).Address
}

// path returns the driver's file, or "". The kernel's answer comes first, because a link
// may have changed since the library was loaded.
func (h handle) path() string {
	if file := mappedFile(h.driverAddress()); checkFile(file) == nil {
		return file
	}
	return h.openedAs() // there is no /proc, or the file is deleted or in memory
}

func mappedFile(address uintptr) string {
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

// openedAs returns the path by which the system loader opened the driver, or "". Its links
// are not followed.
func (h handle) openedAs() string {
	dladdr := process.lookUpOwn("dladdr")
	frame := abi.GetFrame()
	defer frame.Free()
	if !dladdr.Present() || dladdr.Call(frame.Args(h.driverAddress(), frame.Slot(0))) == 0 {
		return ""
	}
	path := unix.BytePtrToString(abi.At[byte](uintptr(frame.Slots[0]))) // Dl_info starts with the name
	if !filepath.IsAbs(path) {                                          // an absolute one is not cleaned: "link/.." need not be "."
		path, _ = filepath.Abs(path)
	}
	return path
}
