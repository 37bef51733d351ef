package wait

import (
	"context"
	"math"
	"runtime"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/timer"
)

const (
	// maxDue is how many pieces of due work are queried each at its own time. For more,
	// shared wake-ups save more CPU than their lateness is worth.
	maxDue = 8
	// maxUnbrokenSleep bounds how long a cancellation goes unnoticed, since nothing
	// interrupts a direct sleep. A longer one is taken in parts.
	maxUnbrokenSleep = 3 * time.Millisecond
	// maxDirectSleep is where those parts come to cost more than the poller's one wake-up.
	maxDirectSleep = 5 * maxUnbrokenSleep
	// timeSlice is a little less than the 10 ms after which Go preempts a goroutine.
	// Being preempted in a system call sets the runtime's monitor thread waking every few
	// dozen microseconds, which doubles a sleep's cost. So a sleeper yields before that.
	timeSlice = 9500 * time.Microsecond
	// yieldTime is how long a yield can take. A shorter sleep leaves no time for one.
	yieldTime = 100 * time.Microsecond
)

// sleeper is what a waiter needs for a direct sleep. It is reused from wait to wait.
type sleeper struct {
	timer    timer.Timer
	sliceEnd time.Duration // when to yield next
}

// needsOwnWakeUps reports whether the work should be queried at its own times, and
// not on the grid that lets the poller serve many in one wake-up. Work that is not due
// loses nothing by the grid, but alone it has nobody to share a wake-up with.
func (e *Engine) needsOwnWakeUps(w *Work) bool {
	if w.due {
		return e.dueCount.Load() <= maxDue
	}
	return e.awaitedCount.Load() == 1
}

// suitsDirect reports whether a direct sleep would serve the work better than the poller, and is allowed.
func (e *Engine) suitsDirect(w *Work, now time.Duration) bool {
	if e.SleepPermits.brief.Load() && w.schedule.MinLength(now-w.markedAt) > schedule.ShortWait {
		return false
	}
	return w.marker != 0 && (e.needsOwnWakeUps(w) || e.SleepPermits.busy.Load())
}

// chooseSleep is a waiter's choice of how to sleep. For a direct sleep it takes the claim and
// a permit, and returns a sleeper. Otherwise it sees that someone else queries, and returns nil.
func (e *Engine) chooseSleep(w *Work) *sleeper {
	now := e.Clock.Now()
	e.SleepPermits.refresh(now)
	e.mu.Lock()
	defer e.mu.Unlock()
	if !w.state.isQueue() {
		return nil
	}
	e.updateDue(w, now)
	permitted := false
	if e.suitsDirect(w, now) {
		permitted = e.SleepPermits.take(w.due)
	}
	if !permitted {
		e.ensureQueriedLocked(w)
		return nil
	}
	e.claimLocked(w)
	if len(e.freeSleepers) > 0 {
		return e.freeSleepers.pop()
	}
	return &sleeper{timer: e.Clock.NewTimer(timer.HoldThread)}
}

// sleepDirectly queries the work until it ends or the poller would do better. It then
// gives back what chooseSleep took.
func (e *Engine) sleepDirectly(ctx context.Context, w *Work, s *sleeper) {
	deadline := time.Duration(math.MaxInt64)
	if at, limited := ctx.Deadline(); limited {
		deadline = e.Clock.Now() + min(time.Until(at), math.MaxInt64/2)
	}
	for {
		mustYield := false
		w.outcome.err = e.run(func() (err error) {
			mustYield, err = e.sleepOneSlice(ctx, w, s, deadline)
			return err
		})
		if !mustYield || w.outcome.err != nil {
			break
		}
		runtime.Gosched() // outside run: a goroutine that is locked to its thread yields dearly
		s.sliceEnd = e.Clock.Now() + timeSlice
	}
	e.SleepPermits.giveBack()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.freeSleepers.push(s)
	e.unclaimLocked(w, toPoller)
}

// sleepOneSlice sleeps and queries in turn, and reports whether it has stopped only to yield.
// It runs inside Engine.run, sleeps included, since entering the context on a cold core is dear.
func (e *Engine) sleepOneSlice(ctx context.Context, w *Work, s *sleeper, deadline time.Duration) (mustYield bool, err error) {
	for !w.outcome.finished && !w.ended.Load() && ctx.Err() == nil {
		now := e.Clock.Now()
		e.SleepPermits.refresh(now)
		e.updateDue(w, now)
		needed := w.schedule.Next(now-w.markedAt, &e.directLateness)
		w.step = w.schedule.KeepWarm(now-w.markedAt, needed)
		part := min(w.step.Sleep, maxUnbrokenSleep)
		w.queryAt = now + part

		// A parked waiter is woken by its deadline, which a direct sleep would overrun.
		if w.step.Sleep > maxDirectSleep || w.queryAt > deadline || !e.suitsDirect(w, now) || e.SleepPermits.overdrawn() {
			break
		}
		// On a busy scheduler, a yield would cost this wait its processor.
		if needed.Sleep > yieldTime && w.queryAt > s.sliceEnd && !e.SleepPermits.busy.Load() {
			return true, nil
		}

		if part == 0 {
			e.betweenPolls(w, now)
		} else {
			s.timer.Set(part)
			s.timer.Wait()
			if part < w.step.Sleep {
				continue
			}
			e.directLateness.Observe(w.step, e.Clock.Now()-w.queryAt)
		}
		// A reset during the sleep would have left the marker dangling.
		if err := e.Alive(); err != nil {
			return false, err
		}
		if err := e.queryOnSchedule(w); err != nil {
			return false, err
		}
	}
	return false, nil
}

// betweenPolls is what happens between two queries that have no sleep between them.
func (e *Engine) betweenPolls(w *Work, now time.Duration) {
	if !w.schedule.Queried() {
		return
	}
	if w.schedule.Style == schedule.Yield {
		timer.YieldThread()
	}
	e.Clock.Poll(now - w.markedAt)
}
