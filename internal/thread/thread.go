// Package thread makes a context current for a goroutine, and puts the thread
// back as it was.
package thread

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
)

// Binding makes one context current. It is safe for concurrent use.
//
// The push and the pop are nearly all that Context.Do costs, so their arguments
// are laid out once, here, rather than on every call.
type Binding struct {
	driver            *cuda.Driver
	push, pop         *cuda.Func
	pushArgs, popArgs [1]uintptr
	popped            *cuda.Context // written by the driver, and never read
}

// Bind makes no driver call.
func Bind(driver *cuda.Driver, context cuda.Context) *Binding {
	b := &Binding{driver: driver, popped: new(cuda.Context)}
	b.push, _ = driver.Func("cuCtxPushCurrent_v2") // no driver loads without these two
	b.pop, _ = driver.Func("cuCtxPopCurrent_v2")
	b.pushArgs[0], b.popArgs[0] = uintptr(context), uintptr(unsafe.Pointer(b.popped))
	return b
}

// Enter locks the goroutine to its thread and pushes the context. If it
// succeeds, Leave must follow.
func (b *Binding) Enter() error {
	runtime.LockOSThread()
	err := b.push.Call(b.pushArgs[:]...)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// Leave undoes Enter.
func (b *Binding) Leave() error {
	err := b.pop.Call(b.popArgs[:]...)
	if err != nil {
		// Other goroutines will run on this thread, so it is worth a second try.
		err = b.pop.Call(b.popArgs[:]...)
	}
	runtime.KeepAlive(b)
	runtime.UnlockOSThread()
	return err
}

// Run calls fn with the context current, and with the thread in relaxed capture
// mode, so that fn's calls on other streams ruin nobody's graph capture. fn is
// the library's own code and must not panic.
func (b *Binding) Run(fn func() error) error {
	if err := b.Enter(); err != nil {
		return err
	}
	previous, err := b.driver.ExchangeCaptureMode(cuda.CaptureRelaxed)
	if err == nil {
		err = fn()
		if _, restoreErr := b.driver.ExchangeCaptureMode(previous); restoreErr != nil {
			_, restoreErr = b.driver.ExchangeCaptureMode(previous) // as in Leave
			err = errors.Join(err, restoreErr)
		}
	}
	if leaveErr := b.Leave(); leaveErr != nil {
		return errors.Join(err, leaveErr)
	}
	return err
}
