package cudactx_test

import (
	"context"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func withInterrupts(t *testing.T) (machine, *cudactx.Context) {
	t.Helper()
	sim := server(t, 1)
	if _, err := sim.Driver().Func("cuLaunchHostFunc"); err != nil {
		t.Skip("this build calls no C code, so it has no interrupts")
	}
	return sim, Must(sim.open().Retain(t.Context(), 0))(t)
}

// longStream returns a stream on which the next wait is expected to be long.
func (m machine) longStream(gpu *cudactx.Context) cuda.Stream {
	stream := m.stream(gpu, 300*time.Millisecond)
	Check(m.t, gpu.WaitStream(m.t.Context(), stream))
	return stream
}

// After long work, the first look is 100 ms away. Only an interrupt comes sooner.
func TestLongWaitHasAnInterruptBehindIt(t *testing.T) {
	sim, gpu := withInterrupts(t)
	interrupts := sim.count("cuLaunchHostFunc")
	Eventually(t, "short work is noticed before that look", func() bool {
		stream := sim.longStream(gpu)
		before, set := gpu.Stats(), interrupts.Load()
		Check(t, sim.Enqueue(stream, 10*time.Millisecond))
		Check(t, gpu.WaitStream(t.Context(), stream))
		after := gpu.Stats()
		return interrupts.Load() > set && after.LatePredictions > before.LatePredictions && after.Asleep-before.Asleep < 90*time.Millisecond
	})
}

func TestWaitGoesOnWhenAnInterruptIsRefused(t *testing.T) {
	sim, gpu := withInterrupts(t)
	attempts := sim.count("cuLaunchHostFunc")
	sim.Fail("cuLaunchHostFunc", 0, cuda.ErrorNotSupported)
	stream := sim.longStream(gpu)
	Equal(t, "done", Must(sim.Driver().StreamQuery(stream))(t), true)
	Equal(t, "attempts", attempts.Load(), 1)
}

func TestAbandonedInterruptsAreBounded(t *testing.T) {
	sim, gpu := withInterrupts(t)
	stream, interrupts := sim.stream(gpu, time.Hour), sim.count("cuLaunchHostFunc")
	defer sim.Finish(0)
	for range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Millisecond)
		WantError(t, gpu.WaitStream(ctx, stream), context.DeadlineExceeded)
		cancel()
	}
	Equal(t, "hardware queues held up, of 8", interrupts.Load(), 4)
	Equal(t, "streams besides the test's", sim.State(0).Streams-1, 1)
}

func TestCancellationWakesAParkedWait(t *testing.T) {
	sim, gpu := withInterrupts(t)
	stream := sim.longStream(gpu)
	Eventually(t, "it ends before its first look", func() bool {
		defer sim.Finish(0)
		Check(t, sim.Enqueue(stream, time.Hour))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		before := gpu.Stats().Asleep
		WantError(t, gpu.WaitStream(ctx, stream), context.DeadlineExceeded)
		asleep := gpu.Stats().Asleep - before
		return asleep > 0 && asleep < 90*time.Millisecond
	})
}

func TestRingBeforeTheWaiterParksIsNotLost(t *testing.T) {
	sim, gpu := withInterrupts(t)
	stream := sim.longStream(gpu)
	interrupts, before := sim.count("cuLaunchHostFunc"), gpu.Stats().Asleep
	sim.Intercept(func(c cudatest.Call) cuda.Result {
		if c.Name == "cuEventRecord" && interrupts.Load() > 0 {
			sim.Finish(0)
			time.Sleep(10 * time.Millisecond)
		}
		return 0
	})
	Check(t, sim.Enqueue(stream, time.Hour))
	Check(t, gpu.WaitStream(t.Context(), stream))
	Equal(t, "time asleep", gpu.Stats().Asleep, before)
}
