//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package control

import "github.com/ebitengine/purego"

// library is the handle of a loaded shim.
type library uintptr

// loadedLibrary returns the shim that is in this process, and loads none. A shim is never unloaded.
func loadedLibrary() (library, bool) {
	const alreadyLoadedOnly = 4 // RTLD_NOLOAD
	handle, err := purego.Dlopen(Soname, purego.RTLD_NOW|alreadyLoadedOnly)
	return library(handle), err == nil
}

// function is the address of a function that the shim exports, or 0.
type function uintptr

func (l library) function(name string) function {
	address, _ := purego.Dlsym(uintptr(l), name)
	return function(address)
}

// call returns the function's result, which is a C int or enum.
//
//go:uintptrescapes
func (f function) call(args ...uintptr) int32 {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return int32(result)
}
