package cudactx_test

// Waits that need the simulator's control. The root package has the others.

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func (m machine) stream(gpu *cudactx.Context, work time.Duration) (stream cuda.Stream) {
	Check(m.t, gpu.Do(func() (err error) {
		stream, err = m.Driver().StreamCreate(cuda.StreamNonBlocking)
		return err
	}))
	Check(m.t, m.Enqueue(stream, work))
	return stream
}

func (m machine) count(name string) *atomic.Int64 {
	var calls atomic.Int64
	m.Intercept(func(c cudatest.Call) cuda.Result {
		if name == "" || c.Name == name {
			calls.Add(1)
		}
		return 0
	})
	return &calls
}

func TestOldDriverSynchronizesOnOneThread(t *testing.T) {
	const waiters = 50
	sim := simulate(t, cudatest.OldDriver(1))
	gpu := Must(sim.open(cudactx.WithMode(flags.Adaptive)).Retain(t.Context(), 0))(t)
	stream, rounds := sim.stream(gpu, time.Hour), sim.count("cuCtxSynchronize")
	defer sim.Finish(0)

	outcomes := make(chan error, waiters+1)
	for range waiters {
		go func() { outcomes <- gpu.Synchronize(t.Context()) }()
	}
	go func() { outcomes <- gpu.WaitStream(t.Context(), stream) }()
	Eventually(t, "the driver is asked", func() bool { return rounds.Load() > 0 })
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	Equal(t, "cancelled wait", gpu.Synchronize(ctx), context.DeadlineExceeded)
	Equal(t, "calls in the driver", rounds.Load(), 1)
	Equal(t, "waits ended early", len(outcomes), 0)

	sim.Finish(0)
	for range waiters + 1 {
		Check(t, <-outcomes)
	}
}

func TestCancelledSynchronizeIsNotCarriedOutLater(t *testing.T) {
	sim := simulate(t, cudatest.OldDriver(1))
	gpu := Must(sim.open(cudactx.WithMode(flags.Block)).Retain(t.Context(), 0))(t)
	sim.stream(gpu, time.Hour)
	rounds := sim.count("cuCtxSynchronize")
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		WantError(t, gpu.Synchronize(ctx), context.DeadlineExceeded)
		cancel()
	}
	sim.Finish(0)
	Check(t, gpu.Release())
	Equal(t, "a second call reached the driver", rounds.Load() > 1, false)
}

// After long work, the first look is 100 ms away. Only an interrupt comes sooner.
func TestLongWaitHasAnInterruptBehindIt(t *testing.T) {
	sim := server(t, 1)
	if _, err := sim.Driver().Func("cuLaunchHostFunc"); err != nil {
		t.Skip("this build calls no C code, so it has no interrupts")
	}
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	interrupts := sim.count("cuLaunchHostFunc")
	Eventually(t, "short work is noticed before that look", func() bool {
		stream := sim.stream(gpu, 0)
		Check(t, sim.Enqueue(stream, 300*time.Millisecond))
		Check(t, gpu.WaitStream(t.Context(), stream))
		before, set := gpu.Stats(), interrupts.Load()
		Check(t, sim.Enqueue(stream, 10*time.Millisecond))
		Check(t, gpu.WaitStream(t.Context(), stream))
		after := gpu.Stats()
		return interrupts.Load() > set && after.LatePredictions > before.LatePredictions && after.Asleep-before.Asleep < 90*time.Millisecond
	})
}

func TestWaitGoesOnWhenAnInterruptIsRefused(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	attempts := sim.count("cuLaunchHostFunc")
	sim.Fail("cuLaunchHostFunc", 0, cuda.ErrorNotSupported)
	stream := sim.stream(gpu, 60*time.Millisecond)
	Check(t, gpu.WaitStream(t.Context(), stream))
	Equal(t, "done", Must(sim.Driver().StreamQuery(stream))(t), true)
	Equal(t, "it was asked for again", attempts.Load() > 1, false)
}

func TestAbandonedInterruptsAreBounded(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	stream, interrupts := sim.stream(gpu, time.Hour), sim.count("cuLaunchHostFunc")
	defer sim.Finish(0)
	for range 12 {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Millisecond)
		WantError(t, gpu.WaitStream(ctx, stream), context.DeadlineExceeded)
		cancel()
	}
	Equal(t, "they could hold up more than half of the hardware queues", interrupts.Load() > 4, false)
	Equal(t, "streams besides the test's", sim.State(0).Streams-1, 1)
}

func TestNothingRunsBetweenWaits(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	goroutines, outcomes := runtime.NumGoroutine(), make(chan error)
	for range 20 {
		stream := sim.stream(gpu, 20*time.Millisecond)
		go func() { outcomes <- gpu.WaitStream(t.Context(), stream) }()
	}
	for range 20 {
		Check(t, <-outcomes)
	}
	Eventually(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
	calls := sim.count("")
	time.Sleep(20 * time.Millisecond)
	Equal(t, "driver calls", calls.Load(), 0)
}

func TestMemoryStaysBoundedAsStreamsComeAndGo(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	heapAfter := func(streams int) int64 {
		for range streams {
			stream := sim.stream(gpu, 0)
			Check(t, gpu.WaitStream(t.Context(), stream))
			Check(t, sim.Driver().StreamDestroy(stream))
		}
		runtime.GC()
		var heap runtime.MemStats
		runtime.ReadMemStats(&heap)
		return int64(heap.HeapAlloc)
	}
	before := heapAfter(2000)
	if grown := heapAfter(8000) - before; grown > 1<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestDoPutsBackTheOtherDevice(t *testing.T) {
	sim := server(t, 2)
	gpus := Must(sim.open().RetainAll(t.Context()))(t)
	stream := sim.stream(gpus[1], time.Millisecond)
	Check(t, gpus[0].Do(func() error {
		Check(t, gpus[1].WaitStream(t.Context(), stream))
		Check(t, gpus[1].Do(func() error {
			Equal(t, "inner", Must(sim.Driver().CtxCurrent())(t), gpus[1].Handle())
			return nil
		}))
		Equal(t, "outer", Must(sim.Driver().CtxCurrent())(t), gpus[0].Handle())
		return nil
	}))
	Equal(t, "bound threads", sim.BoundThreads(), 0)
}

func TestInjectedFault(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	stream := sim.stream(gpu, time.Hour)
	time.AfterFunc(30*time.Millisecond, func() { sim.Fault(0, 719) })
	err := gpu.WaitStream(t.Context(), stream)
	WantError(t, err, cuda.Result(719), cuda.ErrRestartNeeded)
	WantText(t, err.Error(), "device 0", "only a restart")
}
