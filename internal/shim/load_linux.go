//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim/control"
)

var loading sync.Mutex

// Load loads the shim into this process from memory, unless one is there already. That joins the
// driver which is loaded, or else the one that comes. A device that nobody gives a mode is left alone.
func Load() error {
	loading.Lock()
	defer loading.Unlock()
	if control.Join() {
		return nil
	}
	if err := loadFromMemory(); err != nil {
		return fmt.Errorf("loading the shim: %w", err)
	}
	if !control.Join() {
		return errors.New("this process has another library under the shim's name")
	}
	return nil
}

func loadFromMemory() error {
	// A debugger opens each library by its path, and would take /proc/self for its own.
	// The link gives this process's ID as /proc knows it, which getpid may not.
	process, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	// The descriptor stays open: the system loader remembers its path, and would answer
	// with this library if someone loaded another file that had been given the same number.
	descriptor, err := unix.MemfdCreate(ShimName, unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	path := fmt.Sprintf("/proc/%s/fd/%d", process, descriptor)
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	if err = os.WriteFile(path, library, 0); err == nil {
		_, err = purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL) // so that a later driver's start calls it
	}
	if err != nil {
		_ = unix.Close(descriptor)
	}
	return err
}
