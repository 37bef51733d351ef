package cudactx_test

// What other libraries do to the thread's current context, on the simulator and on a GPU.

import (
	"runtime"
	"testing"
	"time"
	"unsafe"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func wantForeignRefused(t *testing.T, r *fixture.Device, own cuda.Stream) {
	t.Helper()
	for _, stream := range []cuda.Stream{0, cuda.StreamLegacy} {
		WantError(t, r.WaitStream(t.Context(), stream), cudactx.ErrForeignContext)
		WantError(t, r.WaitStream(inASecond(t), stream), cudactx.ErrForeignContext)
		WantError(t, ErrorOf(r.Mark(stream)), cudactx.ErrForeignContext)
	}
	WantError(t, r.Synchronize(t.Context()), cudactx.ErrForeignContext)
	Check(t, r.WaitStream(t.Context(), own))
	Check(t, r.Do(func() error { return r.WaitStream(t.Context(), 0) }))
}

func TestWaitsThatWouldMissAForeignContextsWorkAreRefused(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Adaptive)
		own := r.Queue().Stream
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var foreign cuda.Context
		Check(t, Must(driver.Func("cuCtxCreate_v2"))(t).Call(uintptr(unsafe.Pointer(&foreign)), 0, 0))
		wantForeignRefused(t, r, own)
		Equal(t, "current", Must(driver.CtxCurrent())(t), foreign)
		Check(t, Must(driver.Func("cuCtxDestroy_v2"))(t).Call(uintptr(foreign)))
		Check(t, r.Synchronize(t.Context()))
	})
}

// The simulator has no green contexts.
func TestWaitsThatWouldMissAGreenContextsWorkAreRefused(t *testing.T) {
	const multiprocessors, defaultStream = 1, 1 // CU_DEV_RESOURCE_TYPE_SM, CU_GREEN_CTX_DEFAULT_STREAM
	r := fixture.New(t, GPU(t), flags.Adaptive)
	own := r.Queue().Stream
	var resource [64]uint64 // a CUdevResource is smaller
	var description, green uintptr
	var foreign cuda.Context
	call(r, "cuDeviceGetDevResource", 0, uintptr(unsafe.Pointer(&resource)), multiprocessors)
	call(r, "cuDevResourceGenerateDesc", uintptr(unsafe.Pointer(&description)), uintptr(unsafe.Pointer(&resource)), 1)
	call(r, "cuGreenCtxCreate", uintptr(unsafe.Pointer(&green)), description, 0, defaultStream)
	defer call(r, "cuGreenCtxDestroy", green)
	call(r, "cuCtxFromGreenCtx", uintptr(unsafe.Pointer(&foreign)), green)
	Check(t, r.Do(func() error {
		Check(t, r.Driver.CtxPush(foreign))
		wantForeignRefused(t, r, own)
		return ErrorOf(r.Driver.CtxPop())
	}))
}

func TestAnotherDevicesContextIsNotForeign(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		start := time.Now()
		Check(t, gpus[1].Do(func() error { return sim.Enqueue(0, time.Second) }))
		Check(t, gpus[0].Do(func() error { return gpus[1].WaitStream(t.Context(), 0) }))
		Equal(t, "time", time.Since(start).Truncate(time.Second), time.Second)
	})
}

func TestDoPutsBackAContextThatALibraryHasPopped(t *testing.T) {
	nest := func(t *testing.T, driver *cuda.Driver, outer, inner *cudactx.Context) {
		setCurrent := Must(driver.Func("cuCtxSetCurrent"))(t)
		clearCurrent := func() error { return setCurrent.Call(0) }
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		Check(t, outer.Do(func() error {
			Check(t, inner.Do(clearCurrent))
			Equal(t, "current in the outer Do", Must(driver.CtxCurrent())(t), outer.Handle())
			return nil
		}))
		Check(t, outer.Do(clearCurrent))
		Equal(t, "current at the end", Must(driver.CtxCurrent())(t), 0)
	}
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
		nest(t, driver, r.Context, r.Context)
	})
	sim := server(t, 2)
	gpus := Must(sim.open().RetainAll(t.Context()))(t)
	nest(t, sim.Driver(), gpus[0], gpus[1])
}
