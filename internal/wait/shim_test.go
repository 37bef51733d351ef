package wait

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/schedule"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// toldShim answers what a test has told it. ctx/intercept has the tests with the real one.
type toldShim struct {
	*cuda.Driver
	launches Launches
	asksSpin bool
	short    ShortWay
	takes    time.Duration
	heldUp   chan struct{} // holds up FinishSoon until it is closed, unless it is nil
	pollTime time.Duration // that it was last allowed

	mu      sync.Mutex
	counted []Progress
}

func (s *toldShim) FinishSoon(_ cuda.Context, _ cuda.ContextID, _, _ cuda.Stream, pollTime time.Duration) (ShortWay, time.Duration) {
	s.pollTime = pollTime
	time.Sleep(s.takes)
	if s.heldUp != nil {
		<-s.heldUp
	}
	return s.short, s.takes
}

func (s *toldShim) TakeLaunches(_ cuda.Context, _ Target, style schedule.Style) (Launches, schedule.Style) {
	if s.asksSpin {
		style = schedule.Spin
	}
	return s.launches, style
}

func (s *toldShim) Count(_ Target, progress Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counted = append(s.counted, progress)
}

func (s *toldShim) sum() (sum Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.counted {
		sum = Progress{sum.Asleep + p.Asleep, sum.Polling + p.Polling, p.Waited, p.Ended}
	}
	return sum
}

func withShim(t *testing.T, test func(*testing.T, *rig, *toldShim)) {
	t.Helper()
	inBubble(t, func(t *testing.T, r *rig) {
		shim := &toldShim{Driver: r.Driver}
		r.shim = shim
		test(t, r, shim)
	})
}

// wantSleepingAndPunctual checks the last of many waits for the work that launch queues.
func wantSleepingAndPunctual(t *testing.T, r *rig, launch func() (Target, time.Duration)) {
	t.Helper()
	for i := range 100 {
		target, length := launch()
		last := r.measure(func() { Check(t, r.wait(t.Context(), target)) })
		if i >= 90 {
			Between(t, "lateness", last.took-length, 0, 3*us)
			Between(t, "polls", last.polls, 0, 40)
		}
	}
}

func TestWorkOfManyLengthsIsToldApartByWhatWasLaunched(t *testing.T) {
	for _, newStreams := range []bool{false, true} {
		withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
			stream, random := r.stream(0), rand.New(rand.NewPCG(1, 1))
			wantSleepingAndPunctual(t, r, func() (Target, time.Duration) {
				if newStreams {
					stream = r.stream(0)
				}
				shim.launches.Signature = 1 + random.Uint64N(3)
				length := time.Duration(shim.launches.Signature) * 700 * us
				Check(t, r.sim.Enqueue(stream, length))
				return Stream(stream), length
			})
		})
	}
}

func TestTheSameLaunchesMayTakeAnotherTimeOnAnotherStream(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		shim.launches.Signature = 1
		streams, random := []cuda.Stream{r.stream(0), r.stream(0)}, rand.New(rand.NewPCG(2, 2))
		wantSleepingAndPunctual(t, r, func() (Target, time.Duration) {
			i := random.IntN(len(streams))
			length := time.Duration(1+i) * ms
			Check(t, r.sim.Enqueue(streams[i], length))
			return Stream(streams[i]), length
		})
	})
}

func TestWorkIsPredictedFromItsFirstLaunch(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		stream, random := r.stream(0), rand.New(rand.NewPCG(3, 3))
		wantSleepingAndPunctual(t, r, func() (Target, time.Duration) {
			shim.launches = Launches{Signature: 1, Age: time.Duration(100+random.IntN(1000)) * us}
			Check(t, r.sim.Enqueue(stream, 2*ms))
			time.Sleep(shim.launches.Age)
			return Stream(stream), 2*ms - shim.launches.Age
		})
	})
}

func TestARequestChangesTheStyleUnlessTheWorkHasItsOwn(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		shim.asksSpin = true
		for _, own := range []bool{false, true} {
			request := Request{Target: Stream(r.stream(ms)), Style: schedule.Block, OwnStyle: own, Owner: r.owner}
			polls := r.measure(func() { Check(t, r.Wait(t.Context(), request)) }).polls
			if (polls == 1000) == own {
				t.Errorf("own style %v: %d polls, of the 1000 that polling throughout makes", own, polls)
			}
			if !own {
				Equal(t, "counted", shim.sum(), Progress{Polling: ms, Waited: ms, Ended: true})
				Equal(t, "lengths learnt", len(r.histories.byKind), 0)
			}
		}
	})
}

func TestALongWaitIsCountedAsItGoes(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		results := r.start(1, Stream(r.stream(2*time.Second)))
		time.Sleep(time.Second)
		soFar := shim.sum()
		Between(t, "asleep after a second", soFar.Asleep, 950*ms, time.Second)
		Equal(t, "the rest", soFar, Progress{Asleep: soFar.Asleep, Polling: soFar.Waited - soFar.Asleep, Waited: soFar.Waited})
		Check(t, <-results)
		stats := r.Counters.Stats()
		Equal(t, "at its end", shim.sum(), Progress{stats.Asleep, stats.Polling, stats.Asleep + stats.Polling, true})
	})
}

func TestAnIdleStreamIsLeftToTheShim(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		shim.short = WasIdle
		target, records := Stream(r.stream(0)), r.count("cuEventRecord")
		Check(t, r.wait(t.Context(), target))
		Equal(t, "records", records.Load(), 0)
		Equal(t, "stats", r.Counters.Stats(), Stats{Waits: 1})

		r.stop()
		WantError(t, r.wait(t.Context(), target), ErrStopped)
	})
}

func TestTheShortWaysTimeIsPartOfTheWait(t *testing.T) {
	for short, length := range map[ShortWay]time.Duration{FinishedSoon: 0, StillBusy: ms} {
		withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
			shim.short, shim.takes = short, 20*us
			took := r.measure(func() { Check(t, r.wait(t.Context(), Stream(r.stream(length)))) }).took
			stats := r.Counters.Stats()
			Equal(t, "the time counted", stats.Asleep+stats.Polling, took)
		})
	}
}

func TestCloseWaitsForAShortWayThatIsHeldUp(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		shim.short, shim.heldUp = WasIdle, make(chan struct{})
		results, destroyed := r.start(1, Stream(r.stream(0))), r.count("cuStreamDestroy")
		synctest.Wait()
		Equal(t, "waits in flight", r.Counters.Stats().InFlight, 1)
		r.stop()
		var closing sync.WaitGroup
		closing.Go(r.Close)
		for destroyed.Load() == 0 && r.shortWays.TryRLock() { // the fake clock stands still beside a mutex
			r.shortWays.RUnlock()
			runtime.Gosched()
		}
		Equal(t, "streams destroyed meanwhile", destroyed.Load(), 0)
		close(shim.heldUp)
		Check(t, <-results)
		closing.Wait()
		Above(t, "streams destroyed in the end", destroyed.Load(), 0)
	})
}

func TestTheShimMayPollOnlyWhereWaitsHaveBeenVeryShort(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		stream := r.stream(0)
		allowed := func(style schedule.Style, length time.Duration) time.Duration {
			Check(t, r.sim.Enqueue(stream, length))
			Check(t, r.Wait(t.Context(), Request{Target: Stream(stream), Style: style, Owner: r.owner}))
			return shim.pollTime
		}
		allowed(schedule.Adaptive, ms)
		Equal(t, "after a long wait", allowed(schedule.Adaptive, 10*us), 0)
		for range 8 {
			allowed(schedule.Adaptive, 10*us)
		}
		Equal(t, "after short ones", allowed(schedule.Adaptive, 10*us), firstPoll)
		Equal(t, "in style block", allowed(schedule.Block, 10*us), 0)
	})
}

func TestAWaitWithADeadlineMarksByItselfIfTheShimHasSeenTheDriverAnswer(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		limited, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		handOffs := r.countHandOffs()
		for _, shim.short = range []ShortWay{StillBusy, NotTaken} {
			Check(t, r.wait(limited, Stream(r.stream(ms))))
			if (*handOffs == 1) != (shim.short == NotTaken) {
				t.Errorf("after the answer %v: %d markings by another goroutine", shim.short, *handOffs)
			}
		}
	})
}

func TestTheShortWayIsNotTriedWhileAllWaitsAreLong(t *testing.T) {
	withShim(t, func(t *testing.T, r *rig, shim *toldShim) {
		stream := r.stream(0)
		tried := func(length time.Duration) bool {
			shim.pollTime = -1
			Check(t, r.sim.Enqueue(stream, length))
			Check(t, r.wait(t.Context(), Stream(stream)))
			return shim.pollTime >= 0
		}
		for range forgetAfter {
			Equal(t, "at first", tried(ms), true)
		}
		Equal(t, "after many long waits", tried(0), false)
		Equal(t, "after one for nothing", tried(ms), true)
	})
}
