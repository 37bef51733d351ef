//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// Supported says whether this platform has a shim.
const Supported = true

var installing sync.Mutex

// Install loads the shim into this process from memory, unless it is there already.
// Every device starts with the mode keep.
func Install() error {
	installing.Lock()
	defer installing.Unlock()
	path, loaded, err := cuda.FindLibrary("")
	if err != nil {
		return err
	}
	if !loaded {
		if err := load(Settings{DriverPath: path}); err != nil {
			return fmt.Errorf("loading the shim: %w", err)
		}
	}
	if driver, err := cuda.LoadLibrary(path); err == nil && control.In(driver) != nil {
		return nil
	}
	return fmt.Errorf("the driver %q is already loaded, so the shim cannot stand in for it; "+
		"install it first thing in main, or start the program with \"cudactx run\"", path)
}

func load(settings Settings) error {
	content, err := settings.configure(library)
	if err != nil {
		return err
	}
	if err := loadFromMemory("cudactx-shim", content); err != nil {
		return err
	}
	return loadFromMemory("cudactx-alias", alias)
}

func loadFromMemory(name string, content []byte) error {
	// A debugger opens each library by its path, and would take /proc/self for its own.
	// The link gives this process's ID as /proc knows it, which getpid may not.
	process, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	// The descriptor stays open: the system loader remembers its path, and would answer
	// with this library if someone loaded another file that had been given the same number.
	descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	path := fmt.Sprintf("/proc/%s/fd/%d", process, descriptor)
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	if err = os.WriteFile(path, content, 0); err == nil {
		_, err = purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	}
	if err != nil {
		_ = unix.Close(descriptor)
	}
	return err
}
