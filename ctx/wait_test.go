package cudactx_test

// Waits that need the simulator's control. promises_test.go has those that also run on a GPU.

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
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

func (m machine) event(gpu *cudactx.Context) (event cuda.Event) {
	Check(m.t, gpu.Do(func() (err error) {
		event, err = m.Driver().EventCreate(0)
		return err
	}))
	return event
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
	synctest.Test(t, func(t *testing.T) {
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
		AtMost(t, "calls that reached the driver", rounds.Load(), 1)
	})
}

func TestOldDriverSynchronizesWithoutAllocating(t *testing.T) {
	SkipUnlessAllocationsCount(t)
	gpu := Must(simulate(t, cudatest.OldDriver(1)).open().Retain(t.Context(), 0))(t)
	failures := 0
	Equal(t, "allocations", testing.AllocsPerRun(100, func() {
		if gpu.Synchronize(t.Context()) != nil {
			failures++
		}
	}), 0)
	Equal(t, "failures", failures, 0)
}

// The driver can crash when something is used just as its capture ends.
func TestWhatIsCapturedIsNotUsed(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	stream, event := sim.stream(gpu, 0), sim.event(gpu)
	end := Capture(t, sim.Driver(), gpu.Handle(), stream)
	Check(t, sim.Driver().EventRecord(event, stream))
	records, follows := sim.count("cuEventRecord"), sim.count("cuStreamWaitEvent")
	WantError(t, gpu.WaitStream(t.Context(), stream), cudactx.ErrCapturing)
	WantError(t, gpu.WaitEvent(t.Context(), event), cudactx.ErrCapturing)
	Equal(t, "uses", records.Load()+follows.Load(), 0)
	Check(t, end())
}

// A capture begins, and perhaps ends, before each pair of a wait's driver calls in turn.
func TestCaptureAtEveryStepOfAWait(t *testing.T) {
	t.Parallel()
	const steps = 16
	for run := range 2 * steps * steps {
		onEvent, begins, ends := run%2 == 1, int64(run/2%steps), int64(run/2/steps)
		if ends <= begins {
			continue
		}
		sim := server(t, 1)
		gpu := Must(sim.open(cudactx.WithMode(flags.Spin)).Retain(t.Context(), 0))(t)
		stream, event := sim.stream(gpu, time.Hour), sim.event(gpu)
		Check(t, sim.Driver().EventRecord(event, stream))
		ctx, cancel := context.WithCancel(t.Context())
		var (
			step   atomic.Int64
			inside atomic.Bool // the capture makes calls of its own
			end    func() error
		)
		remove := sim.Intercept(func(cudatest.Call) cuda.Result {
			if inside.Swap(true) {
				return 0
			}
			defer inside.Store(false)
			switch step.Add(1) - 1 {
			case begins:
				end = Capture(t, sim.Driver(), gpu.Handle(), stream)
				Check(t, sim.Driver().EventRecord(event, stream))
			case ends:
				Check(t, end())
				end = nil
				cancel()
			}
			return 0
		})
		wait := func() error { return gpu.WaitStream(ctx, stream) }
		if onEvent {
			wait = func() error { return gpu.WaitEvent(ctx, event) }
		}
		if err := wait(); !errors.Is(err, cudactx.ErrCapturing) && !errors.Is(err, context.Canceled) {
			t.Errorf("on an event: %v; captured from call %d to %d: %v", onEvent, begins, ends, err)
		}
		remove()
		cancel()
		if end != nil {
			Check(t, end())
		}
		sim.Finish(0)
	}
}

const keptMarkers = 1024

func TestRushOfWaitersLeavesBoundedEvents(t *testing.T) {
	t.Parallel()
	const waiters = 1500
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	stream, outcomes := sim.stream(gpu, time.Hour), make(chan error)
	for range waiters {
		go func() { outcomes <- gpu.WaitStream(t.Context(), stream) }()
	}
	Eventually(t, "all are waiting", func() bool { return sim.State(0).Events >= waiters })
	sim.Finish(0)
	for range waiters {
		Check(t, <-outcomes)
	}
	Eventually(t, "the surplus goes", func() bool { return sim.State(0).Events <= keptMarkers })
}

func TestNothingRunsBetweenWaits(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	goroutines, outcomes := Goroutines(), make(chan error)
	for range 20 {
		stream := sim.stream(gpu, 20*time.Millisecond)
		go func() { outcomes <- gpu.WaitStream(t.Context(), stream) }()
	}
	for range 20 {
		Check(t, <-outcomes)
	}
	Eventually(t, "the goroutines end", func() bool { return Goroutines() <= goroutines })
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
