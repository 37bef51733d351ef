package cudactx_test

// Which work a wait includes, and which it holds up, where that could deadlock a program.
// These run on the simulator and on a GPU.

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

// blockFunc queues work that ends only when the host calls release, or the test ends.
type blockFunc func(stream cuda.Stream) (release func())

func withBlockedWork(t *testing.T, test func(t *testing.T, r *fixture.Device, block blockFunc)) {
	t.Run("simulator", func(t *testing.T) {
		WithFakeClock(t, "simulator", func(t *testing.T) {
			sim := cudatest.New(cudatest.Server(1))
			r := fixture.New(t, sim.Driver(), flags.Adaptive)
			defer sim.Finish(0)
			test(t, r, func(stream cuda.Stream) func() {
				r.Launch(r.Module.On(stream), time.Hour)
				return func() { Check(t, r.Do(func() error { return sim.FinishStream(stream) })) }
			})
		})
	})
	t.Run("gpu", func(t *testing.T) {
		const deviceMap, waitAtLeast = 2, 0 // CU_MEMHOSTALLOC_DEVICEMAP, CU_STREAM_WAIT_VALUE_GEQ
		r := fixture.New(t, GPU(t), flags.Adaptive)
		// A kernel's first launch loads it, and that waits for all other work.
		r.Launch(r.Queue(), 0)
		var released *atomic.Uint32 // how many of the blocks are; it goes with the context
		call(r, "cuMemHostAlloc", uintptr(unsafe.Pointer(&released)), 4, deviceMap)
		released.Store(0)
		var blocks uint32
		defer func() { released.Store(blocks) }()
		test(t, r, func(stream cuda.Stream) func() {
			blocks++
			call(r, "cuStreamWaitValue32_v2", uintptr(stream), uintptr(unsafe.Pointer(released)), uintptr(blocks), waitAtLeast)
			return func() { released.Store(blocks) }
		})
	})
}

func blockingQueue(r *fixture.Device) *kernel.Queue {
	return r.Module.On(fixture.Inside(r, func() (cuda.Stream, error) { return r.Driver.StreamCreate(0) }))
}

// briefly gives a wait far longer than short work takes.
func briefly(t *testing.T, wait fixture.Wait) error {
	ctx, cancel := context.WithTimeout(t.Context(), running/2)
	defer cancel()
	return wait(ctx)
}

func TestAWaitOnABlockingStreamDoesNotIncludeLaterWorkOnTheNullStream(t *testing.T) {
	withBlockedWork(t, func(t *testing.T, r *fixture.Device, block blockFunc) {
		blocking := blockingQueue(r)
		r.Launch(blocking, running/8)
		release := block(cuda.StreamLegacy)
		Equal(t, "a wait for running work", briefly(t, r.OfStream(blocking)), nil)
		Equal(t, "that left the stream idle", r.Idle(blocking.Stream), true)
		Equal(t, "a wait for finished work", briefly(t, r.OfStream(blocking)), nil)
		Equal(t, "a mark of finished work", briefly(t, r.OfMark(blocking)), nil)

		r.Launch(blocking, ms)
		Equal(t, "a wait for work behind the null stream's", briefly(t, r.OfStream(blocking)), context.DeadlineExceeded)
		release()
		Check(t, briefly(t, r.OfStream(blocking)))
	})
}

func TestAWaitBehindTheNullStreamIsNeitherEarlyNorStarved(t *testing.T) {
	withBlockedWork(t, func(t *testing.T, r *fixture.Device, block blockFunc) {
		blocking, null := blockingQueue(r), r.Module.On(cuda.StreamLegacy)
		for _, moreOnTheNullStream := range []bool{false, true} {
			r.Launch(null, running/8)
			r.Launch(blocking, running/4)
			began := time.Now()
			finished := r.UnderWay(1, func(ctx context.Context) error {
				err := r.WaitStream(ctx, blocking.Stream)
				if took := time.Since(began); took < running/3 {
					t.Errorf("the wait ended after %v", took)
				}
				return err
			})
			release := func() {}
			if moreOnTheNullStream {
				r.Launch(null, ms)
				r.Launch(blocking, ms)
			} else {
				time.Sleep(running / 4) // the null stream's work has finished
				release = block(blocking.Stream)
			}
			fixture.Status(t, r.Manager) // whose queries must not take a probe for the work's end
			finished()
			release()
		}
	})
}

func TestAFinishedEventIsNotHeldUpByOthers(t *testing.T) {
	withBlockedWork(t, func(t *testing.T, r *fixture.Device, block blockFunc) {
		slow, quick := r.Queue(), r.Queue()
		block(slow.Stream)
		untimed := func() cuda.Event {
			return fixture.Inside(r, func() (cuda.Event, error) { return r.Driver.EventCreate(cuda.EventDisableTiming) })
		}
		for range 20 {
			event := untimed()
			r.Record(event, slow)
			ctx, cancel := context.WithTimeout(t.Context(), 5*ms)
			WantError(t, r.WaitEvent(ctx, event), context.DeadlineExceeded)
			cancel()
		}
		event := untimed()
		for _, length := range []time.Duration{0, running / 8} {
			r.Launch(quick, length)
			r.Record(event, quick)
			Check(t, briefly(t, r.OfEvent(event)))
			Equal(t, "the event's stream is idle", r.Idle(quick.Stream), true)
		}
	})
}

func TestOnlyAWaitOnTheNullStreamOrdersTheBlockingStreams(t *testing.T) {
	withBlockedWork(t, func(t *testing.T, r *fixture.Device, block blockFunc) {
		blocked, other := blockingQueue(r), blockingQueue(r)
		for _, c := range []struct {
			name string
			wait fixture.Wait
			want error
		}{
			{"the blocked stream", r.OfStream(blocked), nil},
			{"the context", r.Synchronize, nil},
			{"the null stream", r.OfStream(r.Module.On(cuda.StreamLegacy)), context.DeadlineExceeded},
		} {
			release := block(blocked.Stream)
			finished := r.UnderWay(1, c.wait)
			r.Launch(other, ms)
			Equal(t, "later work beside a wait for "+c.name, briefly(t, r.OfStream(other)), c.want)
			release()
			finished()
		}
	})
}

func TestLaterWorkThatWaitsForTheWaiterIsNoDeadlock(t *testing.T) {
	withBlockedWork(t, func(t *testing.T, r *fixture.Device, block blockFunc) {
		for _, queue := range []*kernel.Queue{r.Queue(), blockingQueue(r)} {
			other := r.Queue()
			r.Launch(queue, running/4)
			finished := r.UnderWay(1, r.Synchronize, r.OfStream(queue))
			releaseSame, releaseOther := block(queue.Stream), block(other.Stream)
			release := func() { releaseSame(); releaseOther() }
			rescue := time.AfterFunc(5*running, release)
			finished()
			Equal(t, "the waits ended before the later work", rescue.Stop(), true)
			release()
			Check(t, briefly(t, r.Synchronize))
		}
	})
}

// wantOneRecording waits for an event that a producer keeps recording behind new work.
func wantOneRecording(t *testing.T, r *fixture.Device, queue *kernel.Queue, event cuda.Event, record func() error) {
	const step = 2 * ms
	r.Launch(queue, 10*step)
	Check(t, r.Do(record))
	ctx, stop := context.WithCancel(t.Context())
	var producer sync.WaitGroup
	defer producer.Wait()
	defer stop()
	producer.Go(func() {
		for next := time.Now(); ctx.Err() == nil; next = next.Add(step) {
			Equal(t, "launch", r.Do(func() error { return queue.Busy(step) }), nil)
			Equal(t, "record", r.Do(record), nil)
			time.Sleep(time.Until(next))
		}
	})
	for range 3 {
		Check(t, briefly(t, r.OfEvent(event)))
	}
}

func TestAnEventThatIsRecordedFromTheContextAgainAndAgain(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Adaptive)
		event := r.Event()
		wantOneRecording(t, r, r.Queue(), event, func() error { return driver.CtxRecordEvent(r.Handle(), event) })
	})
}

// The simulator has no graphs to launch.
func TestAnEventThatAGraphRecordsAgainAndAgain(t *testing.T) {
	r := fixture.New(t, GPU(t), flags.Adaptive)
	queue, event := r.Queue(), r.Event()
	var graph, node, executable uintptr // which go with the context
	call(r, "cuGraphCreate", uintptr(unsafe.Pointer(&graph)), 0)
	call(r, "cuGraphAddEventRecordNode", uintptr(unsafe.Pointer(&node)), graph, 0, 0, uintptr(event))
	call(r, "cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&executable)), graph, 0)
	launch := Must(r.Driver.Func("cuGraphLaunch"))(t)
	wantOneRecording(t, r, queue, event, func() error { return launch.Call(executable, uintptr(queue.Stream)) })
}
