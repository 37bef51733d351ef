package cudactx_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func oldestWork(t *testing.T, manager *cudactx.Manager) time.Duration {
	t.Helper()
	return fixture.Status(t, manager).OldestWork
}

func TestHungWorkShowsAfterEveryWaitHasTimedOut(t *testing.T) {
	withBlockedWork(t, func(t *testing.T, r *fixture.Device, block blockFunc) {
		queue := r.Queue()
		for name, wait := range r.Waits(queue) {
			release := block(queue.Stream)
			for range 2 {
				WantError(t, briefly(t, wait), context.DeadlineExceeded)
			}
			if age := oldestWork(t, r.Manager); age < running*9/10 || age > 3*running {
				t.Errorf("after two %s waits of %v, the oldest work is %v old", name, running/2, age)
			}
			Equal(t, "waits in flight", r.Stats().InFlight, 0)
			release()
			Check(t, r.Do(func() error { return r.Driver.StreamSynchronize(queue.Stream) }))
			Equal(t, "the oldest work, once all has finished", oldestWork(t, r.Manager), 0)
		}
	})
}

func TestOldestWorkMovesOnAsWorkFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 2)
		manager := sim.open(cudactx.WithMode(flags.Block))
		gpus := Must(manager.RetainAll(t.Context()))(t)
		defer sim.Finish(0)
		stream, events := sim.stream(gpus[0], time.Minute), sim.State(0).Events
		for i := range 40 {
			if i == 39 {
				Check(t, sim.Enqueue(stream, time.Hour))
			}
			WantError(t, gpus[0].WaitStream(inASecond(t), stream), context.DeadlineExceeded)
		}
		Equal(t, "events", sim.State(0).Events, events)
		Equal(t, "the first wait's work", oldestWork(t, manager), 40*time.Second)
		Equal(t, "the other device's", Must(manager.Status())(t)[1].OldestWork, 0)

		Must(manager.Retain(t.Context(), 0))(t)
		Check(t, gpus[0].Release())
		time.Sleep(time.Minute)
		Equal(t, "the last wait's, whose Context is released", oldestWork(t, manager), time.Minute+time.Second)

		defer sim.Stall("cuEventQuery", 0)()
		Equal(t, "the same, while the driver is silent", oldestWork(t, manager).Truncate(time.Second), time.Minute+time.Second)
	})
}

func TestOldestWorkOnADriverThatCannotMarkAContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simulate(t, cudatest.OldDriver(1))
		manager := sim.open(cudactx.WithMode(flags.Block))
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		sim.stream(gpu, time.Minute)
		WantError(t, gpu.Synchronize(inASecond(t)), context.DeadlineExceeded)
		Equal(t, "after the wait", oldestWork(t, manager), time.Second)
		time.Sleep(time.Minute)
		Equal(t, "after the work", oldestWork(t, manager), 0)
	})
}

func TestOldestWorkOutlastsItsPending(t *testing.T) {
	sim := server(t, 1)
	manager := sim.open()
	gpu := Must(manager.Retain(t.Context(), 0))(t)
	defer sim.Finish(0)
	sim.pending(gpu, time.Hour)
	for range 3 {
		runtime.GC()
		time.Sleep(10 * ms)
	}
	if age := oldestWork(t, manager); age < 30*ms {
		t.Errorf("the oldest work is %v old", age)
	}
}

func TestTimedOutWaitsOnManyStreamsLeaveNoEvents(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		Check(t, gpus[0].SetMode(flags.Block))
		events := sim.State(0).Events
		for range 100 {
			stream := sim.stream(gpus[0], 2*time.Second)
			WantError(t, gpus[0].WaitStream(inASecond(t), stream), context.DeadlineExceeded)
		}
		Equal(t, "events", sim.State(0).Events, events)
	})
}
