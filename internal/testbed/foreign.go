package testbed

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
)

// These play another library in the process, with calls that cudactx never makes.

// SetCurrentFlags calls cuCtxSetFlags on the current context.
func SetCurrentFlags(t testing.TB, driver *cuda.Driver, flags cuda.ContextFlags) {
	t.Helper()
	Check(t, Must(driver.Func("cuCtxSetFlags"))(t).Call(uintptr(flags)))
}

// Capture begins a global graph capture on a thread of its own. end finishes it,
// and returns an error if it was ruined meanwhile.
func Capture(t testing.TB, driver *cuda.Driver, context cuda.Context, stream cuda.Stream) (end func() error) {
	t.Helper()
	begin, finish := Must(driver.Func("cuStreamBeginCapture_v2"))(t), Must(driver.Func("cuStreamEndCapture"))(t)
	ending, result := make(chan struct{}), make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := driver.CtxPush(context)
		if err == nil {
			err = begin.Call(uintptr(stream), uintptr(cuda.CaptureGlobal))
		}
		result <- err
		<-ending
		var graph uintptr // empty, and freed with the process
		err = finish.Call(uintptr(stream), uintptr(unsafe.Pointer(&graph)))
		_, _ = driver.CtxPop()
		result <- err
	}()
	Check(t, <-result)
	return func() error {
		close(ending)
		return <-result
	}
}
