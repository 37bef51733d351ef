package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

// BenchmarkDeadlines measures how long after its deadline a wait returns, where the
// driver makes that hard.
func BenchmarkDeadlines(b *testing.B) {
	const work, fullQueue, manyWaits = 1200 * ms, 1100, 10_000
	r := gpuRig(b)
	lane, event := r.lanes(b, 1)[0], r.event(b, cuda.EventDisableTiming)
	eachWait := func(gpu *cudactx.Context, limit time.Duration, times int) (all []overrun) {
		for range times {
			all = append(all,
				overrunOf(b, limit, func(ctx context.Context) error { return gpu.WaitEvent(ctx, event) }),
				overrunOf(b, limit, gpu.Synchronize),
				overrunOf(b, limit, func(ctx context.Context) error { return gpu.WaitStream(ctx, lane.Stream) }))
		}
		return all
	}
	var group sync.WaitGroup
	for _, c := range []struct {
		name    string
		measure func() []overrun
	}{
		{"a thread launching into a full queue", func() []overrun {
			group.Go(func() {
				for range fullQueue {
					Equal(b, "launch", lane.Launch(us), nil)
				}
			})
			time.Sleep(30 * ms)
			return eachWait(r.gpu, 20*ms, 12)
		}},
		{fmt.Sprint(manyWaits, " other waits on the event"), func() []overrun {
			for range manyWaits {
				group.Go(func() { Equal(b, "wait", r.gpu.WaitEvent(b.Context(), event), nil) })
			}
			return eachWait(r.gpu, 20*ms, 12)
		}},
		{fmt.Sprint(manyWaits, " cancelled waits before"), func() []overrun {
			for range manyWaits {
				Equal(b, "wait", r.gpu.WaitEvent(fixture.EndsOnceAsked(b.Context()), event), context.Canceled)
			}
			return eachWait(r.gpu, 20*ms, 8)
		}},
		{"retain, timeout, release", func() (all []overrun) {
			manager := gpuManager(b)
			for range 60 {
				gpu := Must(manager.Retain(b.Context(), 0))(b)
				all = append(all, eachWait(gpu, 2*ms, 1)...)
				Check(b, gpu.Release())
			}
			return all
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			Check(b, lane.Launch(work))
			Check(b, r.record(event, lane.Stream))
			all := c.measure()
			group.Wait()
			Check(b, r.gpu.Synchronize(b.Context()))
			deadlineRow(b, all)
		})
	}
}

// BenchmarkLongLists measures how long after its deadline WaitAll returns, on a list of
// unfinished work. It runs on the simulator: the cost is Go's, and a GPU's stream has no
// room for so many markers.
func BenchmarkLongLists(b *testing.B) {
	for _, length := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			sim := cudatest.New(cudatest.Server(1))
			r := fixture.New(b, sim.Driver(), flags.Adaptive)
			defer sim.Finish(0)
			queue, list := r.Queue(), make([]*cudactx.Pending, length)
			r.Launch(queue, time.Hour)
			for i := range list {
				list[i] = Must(r.Mark(queue.Stream))(b)
			}
			var all []overrun
			for _, limit := range []time.Duration{5 * ms, 20 * ms, 50 * ms, 200 * ms, 500 * ms} {
				all = append(all, overrunOf(b, limit, func(ctx context.Context) error { return cudactx.WaitAll(ctx, list...) }))
			}
			deadlineRow(b, all)
		})
	}
}

// overrun is how long after a deadline a wait gave up, and a goroutine that only watched the
// same context woke. The second shows how much of the first is Go's own.
type overrun struct{ wait, watcher time.Duration }

func overrunOf(b *testing.B, limit time.Duration, wait func(context.Context) error) overrun {
	ctx, cancel := context.WithTimeout(b.Context(), limit)
	defer cancel()
	deadline, _ := ctx.Deadline()
	watcher := make(chan time.Duration, 1)
	context.AfterFunc(ctx, func() { watcher <- time.Since(deadline) })
	if err := wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		b.Errorf("the wait gave %v", err)
	}
	late := time.Since(deadline)
	return overrun{late, <-watcher}
}

func deadlineRow(b *testing.B, overruns []overrun) {
	var waits, watchers []time.Duration
	for _, o := range overruns {
		waits, watchers = append(waits, o.wait), append(watchers, o.watcher)
	}
	worst := slices.Max(waits)
	row(b, ratio(worst, 3*ms), "worst/3ms", medianAndWorst(waits), "a watcher: "+medianAndWorst(watchers), verdict(unless(worst <= 3*ms, "deadline")))
}
