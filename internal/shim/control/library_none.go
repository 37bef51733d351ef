//go:build !(linux && (amd64 || arm64)) || android || cudactx_nodriver

package control

// This platform has no shim, so none is ever found, and no function is called.

type (
	library  uintptr
	function uintptr
)

func loadedLibrary() (library, bool) { return 0, false }

func (library) function(string) function { return 0 }

func (function) call(...uintptr) int32 { return 0 }
