package cudactx_test

// What a wait promises, on the simulator and on a GPU.

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

// running is long enough that work is still running a few statements later.
const running = 400 * time.Millisecond

// polled is how long to let a wait poll in a test with a fake clock. That clock needs no
// margin for a busy host, and each of its polls costs real time.
func polled(t *testing.T, onGPU time.Duration) time.Duration {
	if strings.HasSuffix(t.Name(), "/gpu") {
		return onGPU
	}
	return onGPU / 200
}

var waitModes = []flags.Mode{flags.Adaptive, flags.Block, flags.Spin, flags.Yield}

func TestWaitReturnsOnlyWhenTheWorkIsDone(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
		queue := r.Queue()
		var count uint64
		inDriver := r.Stats().Waits // a shim has counted those in loading the kernel
		for _, mode := range waitModes {
			Check(t, r.SetMode(mode))
			for name, wait := range r.Waits(queue) {
				// Steady, then far longer than predicted, then far shorter.
				for _, microseconds := range []time.Duration{0, 300, 300, 300, 16_000, 16_000, 2000} {
					r.Launch(queue, microseconds*time.Microsecond)
					if count++; count%2 == 0 {
						Check(t, wait(t.Context()))
					} else {
						Check(t, r.Do(func() error { return wait(t.Context()) }))
					}
					Equal(t, mode.String()+" "+name+" wait left the stream idle", r.Idle(queue.Stream), true)
				}
			}
		}
		s := r.Stats()
		if s.Waits-inDriver != count || s.Asleep == 0 || s.Polling == 0 || s.EarlyPredictions == 0 {
			t.Errorf("stats after %d waits: %+v", count, s)
		}
	})
}

func TestWaitKeepsToTheWorkAtItsStart(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Adaptive)
		queue, other, event := r.Queue(), r.Queue(), r.Event()
		for _, waiters := range []int{1, 6} {
			r.Launch(queue, running)
			r.Record(event, queue)
			finished := r.UnderWay(waiters, r.OfEvent(event))
			r.Record(event, other)
			finished()
			Equal(t, "done, with the event recorded again on an idle stream", r.Idle(queue.Stream), true)

			r.Launch(queue, running/2)
			r.Record(event, queue)
			finished = r.UnderWay(waiters, r.OfStream(queue), r.OfEvent(event), r.Synchronize)
			r.Launch(queue, running)
			r.Record(event, queue)
			finished()
			Equal(t, "later work was waited for", r.Idle(queue.Stream), false)
			Check(t, r.Synchronize(t.Context()))
		}
	})
}

func TestEventWaitsDoNotHoldEachOtherUp(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Adaptive)
		slow, quick, last, first := r.Queue(), r.Queue(), r.Event(), r.Event()
		r.Launch(slow, 2*running)
		r.Record(last, slow)
		finished := r.UnderWay(100, r.OfEvent(last)) // a stream for each would make the driver wait
		r.Launch(quick, 20*time.Millisecond)
		r.Record(first, quick)
		Check(t, r.WaitEvent(t.Context(), first))
		Equal(t, "the quick work is done", r.Idle(quick.Stream), true)
		Equal(t, "the slow work is done", r.Idle(slow.Stream), false)
		finished()
	})
}

func TestSpecialStreams(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Adaptive)
		blocking := fixture.Inside(r, func() (cuda.Stream, error) { return driver.StreamCreate(0) })
		for _, stream := range []cuda.Stream{0, cuda.StreamLegacy} {
			for _, working := range []cuda.Stream{stream, blocking} {
				r.Launch(r.Module.On(working), 30*time.Millisecond)
				Check(t, r.WaitStream(t.Context(), stream))
				Equal(t, "idle", r.Idle(working), true)
			}
		}
		WantError(t, r.WaitStream(t.Context(), cuda.StreamPerThread), cudactx.ErrPerThreadStream)
		WantError(t, ErrorOf(r.Mark(cuda.StreamPerThread)), cudactx.ErrPerThreadStream)
	})
}

func TestQuery(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Adaptive)
		queue := r.Queue()
		r.Launch(queue, running)
		pending := Must(r.Mark(queue.Stream))(t)
		Equal(t, "running work has finished", Must(pending.Query())(t), false)
		Check(t, r.WaitStream(t.Context(), queue.Stream))
		Equal(t, "finished work has finished", Must(pending.Query())(t), true)
	})
}

func TestCancelledWaitsLeaveNothingBehind(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
		queue, goroutines := r.Queue(), Goroutines()
		r.Launch(queue, 4*running)
		for _, mode := range waitModes {
			Check(t, r.SetMode(mode))
			limit := 10 * time.Millisecond
			if mode == flags.Spin || mode == flags.Yield {
				limit = polled(t, limit)
			}
			for _, waiters := range []int{1, 3, 12} {
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				outcomes := r.StartWaiters(ctx, queue, waiters)
				for range waiters {
					Equal(t, mode.String()+" wait", <-outcomes, context.DeadlineExceeded)
				}
				cancel()
			}
		}
		Eventually(t, "nothing runs any more", func() bool { return Goroutines() <= goroutines })
		Equal(t, "that took until the work was done", r.Idle(queue.Stream), false)
		Check(t, r.SetMode(flags.Adaptive))
		r.Launch(queue, time.Millisecond)
		Check(t, r.WaitStream(t.Context(), queue.Stream))
		Equal(t, "idle", r.Idle(queue.Stream), true)
	})
}

func TestWaitIsNotStarvedByAFeeder(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
		queue, event := r.Queue(), r.Event()
		ctx, stop := context.WithCancel(t.Context())
		var feeder sync.WaitGroup
		defer feeder.Wait()
		defer stop()
		step := polled(t, 5*time.Millisecond)
		r.Launch(queue, 20*step)
		feeder.Go(func() { // keeps the stream, and the event, about 20 steps behind
			for due := time.Now(); ctx.Err() == nil; due = due.Add(step) {
				Equal(t, "feeding", r.Do(func() error {
					if err := queue.Busy(step); err != nil {
						return err
					}
					return driver.EventRecord(event, queue.Stream)
				}), nil)
				time.Sleep(time.Until(due))
			}
		})
		for _, mode := range []flags.Mode{flags.Adaptive, flags.Spin} {
			Check(t, r.SetMode(mode))
			for _, waiters := range []int{1, 12, 12} {
				var group sync.WaitGroup
				for range waiters { // the test times out if one starves
					group.Go(func() { Equal(t, "stream wait", r.WaitStream(ctx, queue.Stream), nil) })
				}
				group.Go(func() { Equal(t, "event wait", r.WaitEvent(ctx, event), nil) })
				group.Go(func() { Equal(t, "context wait", r.Synchronize(ctx), nil) })
				group.Wait()
			}
		}
	})
}

func TestWaitersCostNoThreads(t *testing.T) {
	OnBothInChild(t, func(t *testing.T, machine string) { // threads are counted from a clean start
		const waiters = 1000
		runtime.GOMAXPROCS(2)
		r := fixture.New(t, Driver(t, machine), flags.Keep)
		queue, before := r.Queue(), pprof.Lookup("threadcreate").Count()
		for _, mode := range waitModes {
			Check(t, r.SetMode(mode))
			r.Launch(queue, running/4)
			outcomes := r.StartWaiters(t.Context(), queue, waiters)
			for range waiters {
				Check(t, <-outcomes)
			}
		}
		grown := pprof.Lookup("threadcreate").Count() - before
		t.Logf("%d waiters added %d threads", waiters, grown)
		if grown > waiters/25 {
			t.Errorf("%d waiters added %d threads", waiters, grown)
		}
	})
}

func TestReleaseAndCloseEndWaiters(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		for _, waiters := range []int{2, 30} {
			r := fixture.New(t, driver, flags.Adaptive)
			queue, sibling := r.Queue(), fixture.Retain(t, r.Manager)
			r.Launch(queue, 2*running)
			ofReleased, ofClosed := r.StartWaiters(t.Context(), queue, waiters), sibling.StartWaiters(t.Context(), queue, waiters)
			time.Sleep(30 * time.Millisecond)
			Check(t, r.Release())
			Equal(t, "waits ended on the other Context", len(ofClosed), 0)
			Check(t, r.Manager.Close())
			for range waiters {
				WantError(t, <-ofReleased, cudactx.ErrReleased)
				WantError(t, <-ofClosed, cudactx.ErrReleased)
			}
		}
	})
}

func TestCloseDoesNotWaitForWorkInASharedContext(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		keeper, r := fixture.New(t, driver, flags.Adaptive), fixture.New(t, driver, flags.Adaptive)
		queue := keeper.Queue()
		keeper.Launch(queue, 2*running)
		outcomes := r.StartWaiters(t.Context(), queue, 3)
		time.Sleep(50 * time.Millisecond) // long enough for them to be asleep
		Check(t, r.Manager.Close())
		for range 3 {
			WantError(t, <-outcomes, cudactx.ErrReleased)
		}
		Equal(t, "the work is done", keeper.Idle(queue.Stream), false)
	})
}

func TestFaultEndsEveryWaiter(t *testing.T) {
	OnBothInChildWithFakeClock(t, func(t *testing.T, machine string) {
		const waiters = 99
		r := fixture.New(t, Driver(t, machine), flags.Adaptive)
		queue := r.Queue()
		r.Launch(queue, 2*running)
		Check(t, r.Do(queue.Fault))
		faultsAt := time.Now().Add(2 * running)
		threads, goroutines := pprof.Lookup("threadcreate").Count(), Goroutines()
		asleep := r.StartWaiters(t.Context(), queue, 3) // few enough to sleep directly
		time.Sleep(50 * time.Millisecond)
		polled := r.StartWaiters(t.Context(), queue, waiters-3)
		var first time.Duration
		for i := range waiters {
			select {
			case err := <-asleep:
				WantError(t, err, cuda.ErrorIllegalAddress, cuda.ErrRestartNeeded)
			case err := <-polled:
				WantError(t, err, cuda.ErrorIllegalAddress, cuda.ErrRestartNeeded)
			}
			if i == 0 {
				first = time.Since(faultsAt)
			}
		}
		t.Logf("%d waiters ended from %v to %v after the fault; threads grew by %d",
			waiters, first, time.Since(faultsAt), pprof.Lookup("threadcreate").Count()-threads)
		WantError(t, fixture.Status(t, r.Manager).Err, cuda.ErrRestartNeeded)
		for range 2 { // while it is held, and after
			_, err := r.Manager.Retain(t.Context(), 0)
			WantError(t, err, cuda.ErrRestartNeeded)
			Check(t, r.Release())
		}
		Eventually(t, "nothing runs any more", func() bool { return Goroutines() <= goroutines })
	})
}

// step returns a function that launches a kernel and waits for it.
func step(r *fixture.Device, queue *kernel.Queue, length time.Duration, wait fixture.Wait) func() {
	return func() {
		if err := r.Do(func() error { return queue.Busy(length) }); err != nil || wait(r.T.Context()) != nil {
			r.T.Fatal("the step failed")
		}
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	SkipUnlessAllocationsCount(t)
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
		queue := r.Queue()
		limited, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		waits := r.Waits(queue)
		delete(waits, "mark") // which returns a new Pending
		waits["deadline"] = func(context.Context) error { return r.WaitStream(limited, queue.Stream) }
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
		for _, processors := range []int{1, 4} { // through the poller, and directly
			runtime.GOMAXPROCS(processors)
			time.Sleep(10 * time.Millisecond) // until the waits follow
			for name, wait := range waits {
				for _, mode := range waitModes {
					Check(t, r.SetMode(mode))
					Equal(t, "allocations in Do and a "+mode.String()+" "+name+" wait", allocations(25, step(r, queue, 200*time.Microsecond, wait)), 0)
				}
			}
		}
		Check(t, r.SetMode(flags.Adaptive))
		for name, wait := range waits {
			Equal(t, "allocations in a long "+name+" wait", allocations(3, step(r, queue, 15*time.Millisecond, wait)), 0)
		}
	})
}

// allocations is testing.AllocsPerRun without its change of GOMAXPROCS. It measures again
// while the runtime may be filling each processor's cache of goroutines and parked waiters.
func allocations(runs uint64, fn func()) (perRun uint64) {
	const attempts = 40
	fn()
	for range attempts {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range runs {
			fn()
		}
		runtime.ReadMemStats(&after)
		if perRun = (after.Mallocs - before.Mallocs) / runs; perRun == 0 {
			break
		}
	}
	return perRun
}
