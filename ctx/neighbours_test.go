package cudactx_test

// A wait beside other work, and the side effects that it shares with the driver's.

import (
	"context"
	"testing"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func TestWaitsHoldNoHardwareQueue(t *testing.T) {
	t.Setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1")
	OnBothInChildWithFakeClock(t, func(t *testing.T, machine string) {
		r := fixture.New(t, Driver(t, machine), flags.Adaptive)
		long, short := r.Queue(), r.Queue()
		event := fixture.Inside(r, func() (cuda.Event, error) { return r.Driver.EventCreate(cuda.EventDisableTiming) })
		r.Launch(long, 2*running)
		r.Record(event, long)
		finished := r.UnderWay(1, r.OfStream(long), r.OfEvent(event), r.Synchronize, r.OfMark(long))
		for range 10 {
			r.Launch(short, 5*time.Millisecond)
			Check(t, r.WaitStream(t.Context(), short.Stream))
		}
		Equal(t, "the short kernels waited for the long one", r.Idle(long.Stream), false)
		finished()
	})
}

// A launch into a full queue keeps locks that the marking needs.
func TestDeadlineHoldsBehindABlockedLaunch(t *testing.T) {
	r := fixture.New(t, GPU(t), flags.Adaptive)
	for range 5 {
		queue, launched := r.Queue(), make(chan error)
		r.Launch(queue, running/2)
		go func() {
			launched <- r.Do(func() (err error) {
				for i := 0; i < 1100 && err == nil; i++ {
					err = queue.Busy(0)
				}
				return err
			})
		}()
		time.Sleep(30 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		WantError(t, r.WaitStream(ctx, queue.Stream), context.DeadlineExceeded)
		cancel()
		select {
		case err := <-launched:
			t.Fatalf("the wait returned only with the launch, whose error is %v", err)
		default:
		}
		Check(t, <-launched)
		Check(t, r.Do(func() error { return r.Driver.StreamDestroy(queue.Stream) }))
		Check(t, r.Synchronize(t.Context()))
	}
}

//go:uintptrescapes
func call(r *fixture.Device, name string, args ...uintptr) {
	r.T.Helper()
	Check(r.T, r.Do(func() error { return Must(r.Driver.Func(name))(r.T).Call(args...) }))
}

func TestFinishedWaitTrimsMemoryPools(t *testing.T) {
	const reservedNow = 5 // CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
	r := fixture.New(t, GPU(t), flags.Adaptive)
	queue := r.Queue()
	var pool, memory, reserved uintptr
	call(r, "cuDeviceGetDefaultMemPool", uintptr(unsafe.Pointer(&pool)), 0)
	for name, wait := range r.Waits(queue) {
		if name == "context" { // only cuCtxSynchronize would, and that cannot be called off
			continue
		}
		call(r, "cuMemAllocAsync", uintptr(unsafe.Pointer(&memory)), 256<<20, uintptr(queue.Stream))
		r.Launch(queue, 20*time.Millisecond)
		call(r, "cuMemFreeAsync", memory, uintptr(queue.Stream))
		Check(t, wait(t.Context()))
		call(r, "cuMemPoolGetAttribute", pool, reservedNow, uintptr(unsafe.Pointer(&reserved)))
		Equal(t, "bytes reserved after a "+name+" wait", reserved, 0)
	}

	// A wait that finds its stream idle must not take the short way.
	call(r, "cuMemAllocAsync", uintptr(unsafe.Pointer(&memory)), 256<<20, uintptr(queue.Stream))
	call(r, "cuMemFreeAsync", memory, uintptr(queue.Stream))
	time.Sleep(20 * time.Millisecond)
	Check(t, r.WaitStream(t.Context(), queue.Stream))
	call(r, "cuMemPoolGetAttribute", pool, reservedNow, uintptr(unsafe.Pointer(&reserved)))
	Equal(t, "bytes reserved after a wait for an idle stream", reserved, 0)

	// The fix for Synchronize, with a launch during that wait.
	other := r.Queue()
	call(r, "cuMemAllocAsync", uintptr(unsafe.Pointer(&memory)), 256<<20, uintptr(queue.Stream))
	r.Launch(queue, running/4)
	call(r, "cuMemFreeAsync", memory, uintptr(queue.Stream))
	finished := r.UnderWay(1, r.Synchronize)
	r.Launch(other, running)
	finished()
	Check(t, r.WaitStream(t.Context(), queue.Stream))
	call(r, "cuMemPoolGetAttribute", pool, reservedNow, uintptr(unsafe.Pointer(&reserved)))
	Equal(t, "bytes reserved beside later work", reserved, 0)
}
