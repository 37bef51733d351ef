package cudactx_test

// Marked work, and modes, on the fake clock of testing/synctest.

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

const us, ms = time.Microsecond, time.Millisecond

// inBubble runs a test with two devices retained.
func inBubble(t *testing.T, test func(t *testing.T, sim machine, gpus []*cudactx.Context)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 2)
		test(t, sim, Must(sim.open().RetainAll(t.Context()))(t))
	})
}

func (m machine) pending(gpu *cudactx.Context, work time.Duration) *cudactx.Pending {
	return Must(gpu.Mark(m.stream(gpu, work)))(m.t)
}

// lateness launches work, marks it, pauses and waits.
func (m machine) lateness(gpu *cudactx.Context, stream cuda.Stream, work, pause time.Duration, options ...cudactx.WaitOption) time.Duration {
	start := time.Now()
	Check(m.t, m.Enqueue(stream, work))
	pending := Must(gpu.Mark(stream, options...))(m.t)
	time.Sleep(pause)
	Check(m.t, pending.Wait(m.t.Context()))
	return time.Since(start) - work
}

func TestWaitsFollowTheMode(t *testing.T) {
	t.Parallel()
	const work = 1010 * us
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		gpu, stream, queries := gpus[0], sim.stream(gpus[0], 0), sim.count("cuEventQuery")
		behaviour := func(wait func()) string {
			var before cudactx.Stats
			for range 20 {
				before = gpu.Stats()
				queries.Store(0)
				if wait(); queries.Load() > 900 { // polling needs no waits to learn from
					break
				}
			}
			switch after := gpu.Stats(); {
			case queries.Load() > 900 && after.Asleep == before.Asleep:
				return "polls"
			case queries.Load() < 8 && after.Polling == before.Polling:
				return "sleeps"
			case queries.Load() < 40 && after.Polling > before.Polling && after.Asleep > before.Asleep:
				return "sleeps, then polls"
			}
			return "none of these"
		}
		for mode, want := range map[flags.Mode]string{
			flags.Spin: "polls", flags.Yield: "polls", flags.Block: "sleeps",
			flags.Adaptive: "sleeps, then polls", flags.Auto: "sleeps, then polls", flags.Keep: "sleeps, then polls",
		} {
			Check(t, gpu.SetMode(mode))
			Equal(t, "WaitStream under "+mode.String(), behaviour(func() {
				Check(t, sim.Enqueue(stream, work))
				Check(t, gpu.WaitStream(t.Context(), stream))
			}), want)
			Equal(t, "Mark under "+mode.String(), behaviour(func() { sim.lateness(gpu, stream, work, 0, nil, cudactx.WaitMode(flags.Keep)) }), want)
			Equal(t, "WaitMode over "+mode.String(), behaviour(func() { sim.lateness(gpu, stream, work, 0, cudactx.WaitMode(flags.Block)) }), "sleeps")
		}
		WantText(t, ErrorOf(gpu.Mark(stream, cudactx.WaitMode(99))).Error(), "not a mode")
	})
}

func TestHintsMakeVaryingWorkPunctual(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		gpu, random := gpus[0], rand.New(rand.NewPCG(1, 1))
		streams := []cuda.Stream{sim.stream(gpu, 0), sim.stream(gpu, 0)}
		for name, step := range map[string]func(int) time.Duration{
			"a key, on a new stream each time": func(int) time.Duration {
				key := random.IntN(5)
				return sim.lateness(gpu, sim.stream(gpu, 0), time.Duration(1+key)*770*us, 0, cudactx.WorkKey(uint64(key)))
			},
			"a size": func(int) time.Duration {
				size := random.IntN(400)
				return sim.lateness(gpu, streams[0], 300*us+time.Duration(size)*9*us, 0, cudactx.WorkSize(float64(size)))
			},
			"a size for each of two keys": func(int) time.Duration {
				key, size := 7+random.IntN(2)*9, random.IntN(400)
				return sim.lateness(gpu, streams[0], 300*us+time.Duration(key*size)*us, 0, cudactx.WorkKey(uint64(key)), cudactx.WorkSize(float64(size)))
			},
			"a pause after the mark": func(int) time.Duration {
				return sim.lateness(gpu, streams[1], 3*ms, time.Duration(random.IntN(2000))*us)
			},
		} {
			punctual := 0
			for i := range 300 {
				if step(i) <= 5*us && i >= 200 {
					punctual++
				}
			}
			if punctual < 90 {
				t.Errorf("with %s, %d of 100 waits were punctual", name, punctual)
			}
		}
	})
}

func TestAbsurdHintsCostOnlyPunctuality(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		stream := sim.stream(gpus[0], 0)
		for i := range 100 {
			size := []float64{math.NaN(), -1, math.Inf(1), 1e300, 1e30, 0, 1e-300}[i%7]
			if late := sim.lateness(gpus[0], stream, ms, 0, cudactx.WorkSize(size), cudactx.WorkKey(uint64(i%3*i))); late < 0 || late > ms {
				t.Fatalf("size %v: %v late", size, late)
			}
		}
	})
}

func TestPendingCanBeWaitedForAgainAndByMany(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		start, stream := time.Now(), sim.stream(gpus[0], time.Second)
		pending := Must(gpus[0].Mark(stream))(t)
		Check(t, sim.Enqueue(stream, time.Hour))
		Check(t, sim.Driver().StreamDestroy(stream))
		calls := sim.count("")
		for range 2 {
			time.Sleep(100 * ms)
			Equal(t, "driver calls while nobody waits", calls.Load(), 0)
			ctx, cancel := context.WithTimeout(t.Context(), 5*ms)
			Equal(t, "a cancelled wait", pending.Wait(ctx), context.DeadlineExceeded)
			cancel()
			Check(t, pending.Err())
			synctest.Wait()
			calls.Store(0)
		}
		var group sync.WaitGroup
		for i := range 10 {
			group.Go(func() {
				if i == 5 {
					<-pending.Done()
				} else {
					Equal(t, "wait", pending.Wait(t.Context()), nil)
				}
				Equal(t, "seconds", time.Since(start).Truncate(100*ms), time.Second)
			})
		}
		group.Wait()

		sim.Finish(0)
		Check(t, gpus[0].Release())
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		Check(t, pending.Wait(ended))
		Check(t, pending.Err())
		Equal(t, "waits", gpus[0].Stats().Waits, 3)
	})
}

func TestReleaseResetAndFaultEndAPending(t *testing.T) {
	t.Parallel()
	for want, cause := range map[error]func(machine, *cudactx.Context) error{
		cudactx.ErrReleased: func(_ machine, gpu *cudactx.Context) error { return gpu.Release() },
		cudactx.ErrReset: func(sim machine, _ *cudactx.Context) error {
			sim.Finish(0)
			return sim.Driver().PrimaryCtxReset(0)
		},
		cuda.ErrRestartNeeded: func(sim machine, _ *cudactx.Context) error {
			sim.Fault(0, cuda.ErrorIllegalAddress)
			return nil
		},
	} {
		inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
			gpu := gpus[0]
			stream := sim.stream(gpu, time.Hour)
			waited, selected, left := Must(gpu.Mark(stream))(t), Must(gpu.Mark(stream))(t), Must(gpu.Mark(stream))(t)
			results := make(chan error)
			go func() { results <- waited.Wait(t.Context()) }()
			go func() { results <- gpu.WaitStream(t.Context(), stream) }()
			done := selected.Done()
			time.Sleep(time.Minute)
			start := time.Now()
			go func() { results <- cause(sim, gpu) }()
			<-done
			AtMost(t, "the time until it was noticed", time.Since(start), 100*ms)
			failures := 0
			for range 3 {
				if err := <-results; err != nil {
					WantError(t, err, want)
					failures++
				}
			}
			Equal(t, "waits that failed", failures, 2)
			WantError(t, selected.Err(), want)
			<-left.Done()
			WantError(t, left.Wait(t.Context()), want)
			WantError(t, ErrorOf(gpu.Mark(stream)), want)
		})
	}
}

func TestWaitAnyAndWaitAllSpanDevices(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		var all []*cudactx.Pending
		for i := range 100 {
			all = append(all, sim.pending(gpus[i%2], time.Duration(1+(i+63)%100)*time.Second))
		}
		start, goroutines := time.Now(), runtime.NumGoroutine()
		time.AfterFunc(ms, func() { AtMost(t, "goroutines", runtime.NumGoroutine(), goroutines+10) })

		ctx, cancel := context.WithTimeout(t.Context(), 10*ms)
		defer cancel()
		index, err := cudactx.WaitAny(ctx, all...)
		Equal(t, "index", index, -1)
		Equal(t, "WaitAny's error", err, context.DeadlineExceeded)
		Equal(t, "WaitAll's error", cudactx.WaitAll(ctx, all...), context.DeadlineExceeded)

		Equal(t, "the first", Must(cudactx.WaitAny(t.Context(), append(all, all[37])...))(t), 37)
		Equal(t, "its time", time.Since(start).Truncate(100*ms), time.Second)
		synctest.Wait()
		queries := sim.count("cuEventQuery")
		time.Sleep(time.Second)
		Equal(t, "queries for the others since", queries.Load(), 0)

		Check(t, cudactx.WaitAll(t.Context(), all...))
		Equal(t, "the last one's time", time.Since(start).Truncate(time.Second), 100*time.Second)
		Check(t, cudactx.WaitAll(t.Context()))
		WantText(t, ErrorOf(cudactx.WaitAny(t.Context())).Error(), "at least one")
		WantText(t, cudactx.WaitAll(t.Context(), all[0], nil).Error(), "index 1 is nil")
	})
}

func TestWaitAllReportsAFailureAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		start, healthy, faulty := time.Now(), sim.pending(gpus[0], time.Hour), sim.pending(gpus[1], time.Hour)
		time.AfterFunc(time.Second, func() { sim.Fault(1, cuda.ErrorIllegalAddress) })
		err := cudactx.WaitAll(t.Context(), healthy, faulty)
		WantError(t, err, cuda.ErrRestartNeeded)
		WantText(t, err.Error(), "device 1")
		Equal(t, "time", time.Since(start).Truncate(time.Second), time.Second)
		index, err := cudactx.WaitAny(t.Context(), healthy, faulty)
		Equal(t, "index", index, 1)
		WantError(t, err, cuda.ErrRestartNeeded)
	})
}

func TestLaterMarksFreeWhatDroppedWorkUsed(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) { // where no cleanup runs
		stuck, stream, events := sim.pending(gpus[0], time.Second), sim.stream(gpus[0], 0), sim.State(0).Events
		for range 1000 {
			Check(t, sim.Enqueue(stream, us))
			Must(gpus[0].Mark(stream))(t)
			time.Sleep(us)
		}
		Equal(t, "events", sim.State(0).Events, events)
		Check(t, stuck.Wait(t.Context()))
	})
}

func TestCollectionFreesWhatDroppedWorkUsed(t *testing.T) {
	sim := server(t, 1)
	gpu := Must(sim.open().Retain(t.Context(), 0))(t)
	stream := sim.stream(gpu, time.Hour)
	onlyItsChannel, all := Must(gpu.Mark(stream))(t).Done(), make([]*cudactx.Pending, 3000)
	for i := range all {
		all[i] = Must(gpu.Mark(stream))(t)
	}
	clear(all)
	Eventually(t, "the events go", func() bool {
		runtime.GC()
		return sim.State(0).Events <= keptMarkers+1
	})
	select {
	case <-onlyItsChannel:
		t.Error("work that is still running was ended")
	default:
	}
	sim.Finish(0)
	<-onlyItsChannel
}

func TestARetryLooksAtOnce(t *testing.T) {
	t.Parallel()
	type wait func(ctx context.Context, pending, other *cudactx.Pending) error
	waits := map[string]wait{
		"Wait": func(ctx context.Context, p, _ *cudactx.Pending) error { return p.Wait(ctx) },
		"WaitAny": func(ctx context.Context, p, other *cudactx.Pending) error {
			return ErrorOf(cudactx.WaitAny(ctx, other, p))
		},
		"WaitAll": func(ctx context.Context, p, other *cudactx.Pending) error { return cudactx.WaitAll(ctx, other, p) },
		"Done": func(ctx context.Context, p, _ *cudactx.Pending) error {
			select {
			case <-p.Done():
				return p.Err()
			case <-ctx.Done():
				return ctx.Err()
			}
		},
	}
	for firstName, first := range waits {
		for retryName, retry := range waits {
			for _, beside := range []bool{false, true} { // beside other work, the poller queries
				inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
					if beside {
						sim.pending(gpus[0], time.Hour).Done()
					}
					stream := sim.stream(gpus[0], time.Hour)
					pending, other := Must(gpus[0].Mark(stream))(t), Must(gpus[0].Mark(stream))(t)
					WantError(t, first(inASecond(t), pending, other), context.DeadlineExceeded)
					synctest.Wait()
					Check(t, sim.FinishStream(stream))
					start := time.Now()
					Check(t, retry(t.Context(), pending, other))
					Equal(t, "time for "+retryName+" after "+firstName, time.Since(start), 0)
				})
			}
		}
	}
}

func TestALongListDoesNotOverrunItsDeadline(t *testing.T) {
	t.Parallel()
	const length, few = 3000, 300
	synctest.Test(t, func(t *testing.T) {
		sim, slow := server(t, 1), cudactx.WithWaitObserver(func(cudactx.WaitReport) { time.Sleep(us) })
		gpu := Must(sim.open(slow).Retain(t.Context(), 0))(t)
		stream, all := sim.stream(gpu, time.Hour), make([]*cudactx.Pending, length)
		for i := range all {
			all[i] = Must(gpu.Mark(stream))(t)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*us)
		defer cancel()
		start := time.Now()
		WantError(t, cudactx.WaitAll(ctx, all...), context.DeadlineExceeded)
		Below(t, "the time spent leaving, which is 1 µs for each", time.Since(start)-100*us, few*us)
		time.Sleep(length * us)
		wantCounts(t, gpu, "0 in flight, 3000 ended, 3000 canceled, 0 failed")

		WantError(t, cudactx.WaitAll(fixture.EndsOnceAsked(t.Context()), all...), context.Canceled)
		time.Sleep(length * us)
		Below(t, "waits joined", gpu.Stats().Waits, length+few)

		sim.Finish(0)
		Check(t, cudactx.WaitAll(t.Context(), append(all, all[0])...))
	})
}

func TestQueryAnswersNow(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		gpu := gpus[0]
		for name, waiter := range map[string]func(*cudactx.Pending){
			"no waiter":        func(*cudactx.Pending) {},
			"the poller":       func(p *cudactx.Pending) { p.Done() },
			"a direct sleeper": func(p *cudactx.Pending) { go func() { Equal(t, "wait", p.Wait(t.Context()), nil) }() },
		} {
			stream := sim.stream(gpu, time.Hour)
			pending := Must(gpu.Mark(stream))(t)
			waiter(pending)
			time.Sleep(50 * ms)
			start := time.Now()
			Equal(t, "running work, with "+name, Must(pending.Query())(t), false)
			Check(t, sim.FinishStream(stream))
			Equal(t, "finished work, with "+name, Must(pending.Query())(t), true)
			<-pending.Done()
			Equal(t, "time, with "+name, time.Since(start), 0)
			time.Sleep(10 * ms)
		}
		wantCounts(t, gpu, "0 in flight, 2 ended, 0 canceled, 0 failed")

		finished, released, faulty := sim.pending(gpu, 0), sim.pending(gpu, ms), sim.pending(gpus[1], time.Hour)
		Must(finished.Query())(t)
		Check(t, gpu.Release())
		sim.Fault(1, cuda.ErrorIllegalAddress)
		for pending, want := range map[*cudactx.Pending]error{finished: nil, released: cudactx.ErrReleased, faulty: cuda.ErrRestartNeeded} {
			done, err := pending.Query()
			Equal(t, "finished", done, want == nil)
			WantError(t, err, want)
			WantError(t, pending.Err(), want)
		}
	})
}

func TestAMarkerIsKeptWhileQueryUsesIt(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		pending, events := sim.pending(gpus[0], ms), sim.State(0).Events
		sim.beforeNext("cuEventQuery", func() { time.Sleep(time.Second) })
		queried := begin(func() error { return ErrorOf(pending.Query()) })
		Check(t, pending.Wait(t.Context()))
		for range events {
			sim.pending(gpus[0], ms).Done()
		}
		Equal(t, "events made", sim.State(0).Events-events, 1)
		released := begin(gpus[0].Release)
		time.Sleep(time.Second / 2)
		Equal(t, "events left during the release", sim.State(0).Events, events+1)
		Check(t, queried())
		Check(t, released())
	})
}
