package wait

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestEachStyleSleepsAndPollsAsItShould(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.clock.oversleep = 100 * us
		adaptive := r.steady(schedule.Adaptive, 2*ms)
		Between(t, "adaptive: time", adaptive.took, 2*ms, 2*ms+2*us)
		Between(t, "adaptive: sleeps", adaptive.direct, 10, 16)
		Equal(t, "adaptive: queries", adaptive.queries, 1+adaptive.direct+adaptive.polls)
		Between(t, "adaptive: polls", adaptive.polls, 1, 60)

		block := r.steady(schedule.Block, 2*ms)
		Between(t, "block: time", block.took, 2*ms, 2*ms+300*us)
		Between(t, "block: sleeps", block.direct, 4, 6)
		Equal(t, "block: queries", block.queries, block.direct+1)

		for _, style := range []schedule.Style{schedule.Spin, schedule.Yield} {
			Equal(t, "polling", r.steady(style, 100*us), cost{took: 100 * us, queries: 101, polls: 100})
		}
		Equal(t, "parks", r.clock.parks.Load(), 0)
	})
}

func TestThePollerLearnsItsLatenessToo(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.clock.oversleep = 100 * us
		r.limit.Store(0)
		adaptive := r.steady(schedule.Adaptive, 2*ms)
		Between(t, "time", adaptive.took, 2*ms, 2*ms+2*us)
		Between(t, "sleeps", adaptive.parks, 4, 7)
		Equal(t, "direct sleeps", r.clock.direct.Load(), 0)
	})
}

func TestAPollerThatSpinsLetsGoOfItsProcessor(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.limit.Store(0)
		spin := r.steady(schedule.Spin, ms)
		Between(t, "time", spin.took, ms, ms+pollerRest+us)
		Between(t, "rests", spin.parks, 3, 4)
	})
}

func TestADirectSleeperFollowsTheLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.start(1, Stream(r.stream(time.Hour)))
		Equal(t, "permits taken", r.SleepPermits.taken.Load(), 1)
		r.limit.Store(0)
		time.Sleep(allowanceLife + maxUnbrokenSleep)
		Equal(t, "permits taken", r.SleepPermits.taken.Load(), 0)
	})
}

var briefOnly = allowance{limit: 1, brief: true}

func TestAllowance(t *testing.T) {
	for _, c := range []struct {
		processors, running, queuing int
		want                         allowance
	}{
		{1, 1, 0, briefOnly}, {2, 1, 0, allowance{limit: 1}}, {2, 2, 5, briefOnly},
		{3, 1, 0, allowance{limit: 1}}, {3, 3, 5, briefOnly},
		{4, 1, 0, allowance{limit: 2}}, {4, 3, 0, allowance{limit: 1}},
		{4, 4, 0, briefOnly}, // the poller can have the caller's processor
		{4, 4, 1, allowance{limit: 1, busy: true}}, {7, 7, 1, allowance{limit: 1, busy: true}},
		{16, 2, 3, allowance{limit: 8}}, {16, 13, 0, allowance{limit: 3}}, {16, 13, 4, allowance{limit: 4, busy: true}},
	} {
		Equal(t, fmt.Sprintf("%+v", c), allowanceFor(c.processors, c.running, c.queuing), c.want)
	}
}

func TestTheAllowanceFollowsTheScheduler(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	if askScheduler(); goroutineCounts[0].Value.Kind() == metrics.KindBad {
		Equal(t, "the allowance where Go does not count goroutines", askScheduler(), allowance{limit: 1})
		return
	}
	var stop atomic.Bool
	var computing sync.WaitGroup
	defer computing.Wait()
	defer stop.Store(true)
	for goroutines, want := range []allowance{{limit: 2}, {limit: 2}, {limit: 1}, briefOnly, {limit: 1, busy: true}} {
		Eventually(t, fmt.Sprintf("it is %+v beside %d goroutines", want, goroutines), func() bool { return askScheduler() == want })
		computing.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
}

func TestHalfOfThePermitsAreKeptForDueWork(t *testing.T) {
	for limit, want := range map[int32]int32{0: 0, 1: 1, 2: 1, 8: 4} {
		var permits SleepPermits
		permits.limit.Store(limit)
		for range 10 {
			permits.take(false)
		}
		Equal(t, "taken by work that is not due", permits.taken.Load(), want)
		for range 10 {
			permits.take(true)
		}
		Equal(t, "taken in all", permits.taken.Load(), limit)
	}
}

// The poller would get its turn only after a time slice.
func TestOnABusySchedulerAWaitNeverParks(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.limit.Store(1)
		r.busy.Store(true)
		r.start(1, Stream(r.stream(time.Hour))) // so that the other is not alone
		time.Sleep(10 * time.Second)
		r.steady(schedule.Adaptive, 20*ms)
		results := r.start(1, Stream(r.stream(20*ms)))
		for range 19 {
			time.Sleep(ms)
			Equal(t, "permits taken", r.SleepPermits.taken.Load(), 1)
		}
		Check(t, <-results)
	})
}

func TestPollingDoesNotStarveWorkThatIsNotDue(t *testing.T) {
	for _, spinners := range []int{1, maxBatch} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.limit.Store(0)
			stream := r.stream(time.Hour)
			results := r.start(1, Stream(stream))
			time.Sleep(12 * ms) // until it is overdue, and queried every 1.5 ms
			for range spinners {
				Must(r.Mark(Request{Target: Stream(r.stream(time.Hour)), Style: schedule.Spin, Owner: r.owner}))(t).Done()
			}
			Check(t, r.sim.FinishStream(stream))
			time.Sleep(2 * ms)
			Equal(t, fmt.Sprint("waits that have ended beside ", spinners), len(results), 1)
		})
	}
}

func TestALongWaitComesBackFromThePollerForItsEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.clock.oversleep = 300 * us
		r.start(1, Stream(r.stream(time.Hour))) // so that the other is not alone
		for _, length := range []time.Duration{60 * ms, 200 * ms} {
			steady := r.steady(schedule.Adaptive, length)
			Between(t, "time", steady.took, length, length+2*us)
			Between(t, "direct sleeps", steady.direct, 1, 4)
		}

		r.limit.Store(0)
		r.steady(schedule.Adaptive, 50*ms)
		stream := r.stream(50 * ms)
		r.allowances.Store(0)
		Check(t, r.wait(t.Context(), Stream(stream)))
		Equal(t, "tries for a permit when none is left", r.allowances.Load(), 1)
	})
}

func TestWaitersThatAreNotDueSlowNobody(t *testing.T) {
	for _, permits := range []int64{0, 1} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.limit.Store(permits)
			r.start(256, Stream(r.stream(time.Hour)))
			time.Sleep(time.Second)
			idle := r.measure(func() { time.Sleep(time.Second) })
			Between(t, "wake-ups in the second second", idle.parks+idle.direct, 30, 90)
			Between(t, "queries for each", idle.queries/256, 30, 60)

			steady := r.steady(schedule.Adaptive, 1010*us)
			Between(t, "a steady wait beside them", steady.took, 1010*us, 1012*us)
			if (steady.direct > 0) != (permits > 0) {
				t.Errorf("with %d permits: %d direct sleeps", permits, steady.direct)
			}
		})
	}
}

func TestManyDueWaitsShareTheirWakeUps(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		const streams, rounds = 64, 30
		all := r.measure(func() {
			var group sync.WaitGroup
			for i := range streams {
				stream := r.stream(time.Duration(i) * 31 * us)
				group.Go(func() {
					for range rounds {
						Equal(t, "launch", r.sim.Enqueue(stream, 2*ms), nil)
						Equal(t, "wait", r.wait(t.Context(), Stream(stream)), nil)
					}
				})
			}
			group.Wait()
		})
		Between(t, "wake-ups", all.parks+all.direct, 1, streams*rounds/2)
		Between(t, "time", all.took, rounds*2*ms, rounds*2400*us)
	})
}

func TestAnEarlyEndIsNoticedInTime(t *testing.T) {
	for _, style := range []schedule.Style{schedule.Adaptive, schedule.Block} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.clock.oversleep = 100 * us
			stream := r.stream(0)
			run := func(length time.Duration) time.Duration {
				Check(t, r.sim.Enqueue(stream, length))
				return r.measure(func() {
					Check(t, r.Wait(t.Context(), Request{Target: Stream(stream), Style: style, Owner: r.owner}))
				}).took - length
			}
			for length, limit := range map[time.Duration]time.Duration{5 * us: 300 * us, ms: ms, 8 * ms: 3 * ms, 200 * ms: 20 * ms, 3 * time.Second: 100 * ms} {
				for range 8 {
					run(5 * time.Second)
				}
				Between(t, "lateness after "+length.String(), run(length), 0, limit)
			}
		})
	}
}

func TestASleepingWaitIsWoken(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		target := Stream(r.stream(time.Hour))
		for _, limit := range []time.Duration{100 * us, 20 * ms, 10 * time.Second} {
			Between(t, "lateness of a deadline", r.timesOut(limit, target), 0, us) // which is one poll

			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(limit, cancel)
			took := r.measure(func() { Equal(t, "result", r.wait(ctx, target), context.Canceled) }).took
			Between(t, "lateness of a cancellation", took-limit, 0, 3*ms)
		}
		results := r.start(3, target)
		time.Sleep(10 * time.Second)
		Equal(t, "time to stop", r.measure(func() {
			r.stop()
			for range 3 {
				WantError(t, <-results, ErrStopped)
			}
		}).took, 0)
	})
}

func TestNoHandleIsUsedAfterAReset(t *testing.T) {
	for _, permits := range []int64{0, 1} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.limit.Store(permits)
			results := r.start(1, Stream(r.stream(time.Hour)))
			r.reset.Store(true)
			Equal(t, "queries", r.measure(func() { WantError(t, <-results, errReset) }).queries, 0)
		})
	}
}

func TestThePollerEndsWithItsLastWaiter(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.timesOut(10*time.Second, Stream(r.stream(time.Hour)))
		synctest.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		Equal(t, "running", r.poller.running, false)
	})
}

func TestDueWorkIsQueriedAheadOfTheRest(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.limit.Store(0)
		r.start(256, Stream(r.stream(time.Hour)))
		time.Sleep(time.Second)
		r.delay("cuEventQuery", us) // so that a round of the others takes a while
		r.steady(schedule.Adaptive, 100*us)
		stream, worst := r.stream(0), time.Duration(0)
		for range 1500 { // long enough to meet such a round
			Check(t, r.sim.Enqueue(stream, 100*us))
			worst = max(worst, r.measure(func() { Check(t, r.wait(t.Context(), Stream(stream))) }).took)
		}
		Between(t, "the longest wait", worst, 100*us, 180*us)
	})
}

func TestTimeBetweenWaitsDoesNotCountAsWaited(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		const first, pause, rest = ms, 5 * time.Second, ms
		pending := r.mark(Stream(r.stream(first + pause + rest)))
		ctx, cancel := context.WithTimeout(t.Context(), first)
		defer cancel()
		pending.Await(ctx)
		time.Sleep(pause)
		Between(t, "lateness", r.measure(func() { pending.Await(t.Context()) }).took-rest, 0, first+rest)
		Check(t, pending.Err())
	})
}

func TestADirectSleeperYieldsUnlessTheSchedulerIsBusy(t *testing.T) {
	for busy, want := range map[bool]int64{false: 5, true: 0} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.busy.Store(busy)
			target := Stream(r.stream(45 * ms))
			entries := r.count("cuCtxPushCurrent") // one to mark, one to sleep, and one after each yield
			Check(t, r.wait(t.Context(), target))
			Equal(t, "yields", entries.Load()-2, want)
		})
	}
}

func TestSparseQueriesAreLeftToThePoller(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.start(1, Stream(r.stream(time.Hour)))
		time.Sleep(10 * time.Second)
		Equal(t, "direct sleeps", r.measure(func() { time.Sleep(time.Second) }).direct, 0)
	})
}

func TestASleepThatIsCutShortTeachesThePollerNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.clock.oversleep = 100 * us
		r.start(1, Stream(r.stream(time.Hour)))
		time.Sleep(10 * time.Second)
		learnt := func() string {
			synctest.Wait()
			return fmt.Sprint(&r.poller.lateness)
		}
		before := learnt()
		r.stop()
		Equal(t, "lateness", learnt(), before)
	})
}

func TestANewStreamIsPredictedFromOtherNewStreams(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var last cost
		for range 30 {
			target := Stream(r.stream(2 * ms))
			last = r.measure(func() { Check(t, r.wait(t.Context(), target)) })
		}
		Between(t, "time", last.took, 2*ms, 2*ms+2*us)
	})
}

func TestTheLastOfSeveralIsSleptForDirectly(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		finished, running := r.mark(Stream(r.stream(0))), r.mark(Stream(r.stream(ms)))
		finished.Query()
		last := r.measure(func() { Equal(t, "reached", AwaitSeveral(t.Context(), []Pending{finished, running}, AllEnded), true) })
		Equal(t, "parks", last.parks, 0)
	})
}

func TestAPollerThatSpinsLetsAWokenWaiterRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	inBubble(t, func(t *testing.T, r *rig) {
		r.limit.Store(0)
		r.clock.pollsKeepProcessor = true
		Must(r.Mark(Request{Target: Stream(r.stream(time.Hour)), Style: schedule.Spin, Owner: r.owner}))(t).Done()
		var queries []int64
		for range 5 { // now and then, Go runs a goroutine that has yielded again at once
			finished := r.mark(Stream(r.stream(0)))
			queries = append(queries, r.measure(func() { finished.Await(t.Context()) }).queries)
		}
		Between(t, "queries before the waiter ran", slices.Min(queries), 1, 10)
	})
}

func TestWithNoProcessorToSpareOnlyAShortWaitStaysOnItsGoroutine(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.limit.Store(1)
		r.brief.Store(true)
		entries := r.count("cuCtxPushCurrent")
		r.steady(schedule.Adaptive, 150*us)
		Equal(t, "entries to the context, to make the stream and then to mark and to poll", entries.Load(), 1+2*30)
		Equal(t, "sleeps of a long wait on its own thread", r.steady(schedule.Adaptive, 2*ms).direct, 0)

		r.start(1, Stream(r.stream(time.Hour))) // of which nothing is known
		time.Sleep(2 * schedule.ShortWait)
		Equal(t, "permits taken", r.SleepPermits.taken.Load(), 0)
	})
}

func TestAVeryShortWaitEndsWithinItsMarking(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		stream, entries := r.stream(0), r.count("cuCtxPushCurrent")
		entriesFor := func(length time.Duration) int64 {
			Check(t, r.sim.Enqueue(stream, length))
			entries.Store(0)
			Check(t, r.wait(t.Context(), Stream(stream)))
			return entries.Load()
		}
		Equal(t, "entries to the context for the first", entriesFor(10*us), 2)
		Equal(t, "for the second", entriesFor(10*us), 1)
		for range 8 {
			entriesFor(100 * us)
		}
		Equal(t, "once none of the last eight was as short", entriesFor(10*us), 2)
	})
}
