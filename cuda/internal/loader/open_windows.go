//go:build amd64 && !cudactx_nodriver

package loader

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

type handle windows.Handle

func candidates(string) []string { return []string{"nvcuda.dll"} }

// open searches the system directory only, for the library and for what it needs.
func open(name string) (handle, error) {
	search := uintptr(windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if filepath.IsAbs(name) {
		search |= windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
	}
	h, err := windows.LoadLibraryEx(name, 0, search)
	if err != nil && !filepath.IsAbs(name) && isAbsent(name) {
		return 0, errAbsent
	}
	return handle(h), err
}

// isAbsent looks for itself: Windows gives the same error for a missing dependency.
func isAbsent(name string) bool {
	dir, _ := windows.GetSystemDirectory()
	_, err := os.Stat(filepath.Join(dir, name))
	return errors.Is(err, fs.ErrNotExist)
}

func isLoaded(name string) bool {
	var module windows.Handle
	wide, err := windows.UTF16PtrFromString(name)
	return err == nil && windows.GetModuleHandleEx(windows.GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, wide, &module) == nil
}

func (h handle) close() { _ = windows.FreeLibrary(windows.Handle(h)) }

func (h handle) lookUp(name string) abi.Func {
	address, _ := windows.GetProcAddress(windows.Handle(h), name) // a missing symbol has address 0
	return abi.Func{Address: address}
}

// Windows has no preloaded layers, and drivers are not found through links.

func (h handle) lookUpOwn(name string) abi.Func { return h.lookUp(name) }
func (h handle) openedAs() string               { return h.path() }

func (h handle) path() string {
	name := make([]uint16, windows.MAX_LONG_PATH)
	length, _ := windows.GetModuleFileName(windows.Handle(h), &name[0], uint32(len(name)))
	return windows.UTF16ToString(name[:length])
}

// privileged is false, since Windows has no setuid.
func privileged() bool { return false }

func inspect(string, string) Host { return Host{} }
