package wait

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
)

// Stats has the fields of cudactx.Stats, which documents them.
type Stats struct {
	Waits            uint64
	Asleep           time.Duration
	Polling          time.Duration
	EarlyPredictions uint64
	LatePredictions  uint64
	InFlight         uint64
	Canceled         uint64
	Failed           uint64
}

// Counters adds up a device's waits, across engines. It is safe for concurrent use.
type Counters struct {
	mu    sync.Mutex
	total Stats

	inShortWay atomic.Int32 // waits in Engine.tryShortWay, which are in flight too
}

// Stats returns the totals so far.
func (c *Counters) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.total
	total.InFlight += uint64(c.inShortWay.Load())
	return total
}

func (c *Counters) add(s Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addLocked(s)
}

// enter counts a wait as in flight, until leave.
func (c *Counters) enter() { c.add(Stats{InFlight: 1}) }

// leave is add for a wait that is no longer in flight.
func (c *Counters) leave(s Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total.InFlight--
	c.addLocked(s)
}

func (c *Counters) addLocked(s Stats) {
	c.total.Waits += s.Waits
	c.total.Asleep += s.Asleep
	c.total.Polling += s.Polling
	c.total.EarlyPredictions += s.EarlyPredictions
	c.total.LatePredictions += s.LatePredictions
	c.total.InFlight += s.InFlight
	c.total.Canceled += s.Canceled
	c.total.Failed += s.Failed
}

// IsCanceled reports whether a wait's result comes from its caller's context.
func IsCanceled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// oneWait counts a wait by its result.
func oneWait(err error) Stats {
	switch {
	case err == nil:
		return Stats{Waits: 1}
	case IsCanceled(err):
		return Stats{Waits: 1, Canceled: 1}
	default:
		return Stats{Waits: 1, Failed: 1}
	}
}

// countWaitLocked counts a wait for the work that has ended with err, and leaves
// the work a report for the observer.
func (e *Engine) countWaitLocked(w *Work, err error) {
	now := e.Clock.Now()
	total := w.awaitedBefore + now - w.awaitedSince
	e.publishLocked(w, now, true)
	s := oneWait(err)
	s.Polling = w.polling(total)
	w.polled.Store(0)
	w.awaitedBefore, w.published, w.report = 0, Progress{}, e.newReport(w.Hint, total, err)
	s.Asleep = total - s.Polling
	e.awaitedCount.Add(-1)
	e.Counters.leave(s)
}

// polling returns how much of the present wait's length was spent polling. It needs Engine.mu.
func (w *Work) polling(waited time.Duration) time.Duration {
	if w.neverSleeps {
		return waited
	}
	return min(time.Duration(w.polled.Load()), waited)
}

// suspendWaitLocked stops counting for a last waiter that leaves without a result, as WaitAny does when
// other work has ended. The time so far goes to the work's next wait.
func (e *Engine) suspendWaitLocked(w *Work) {
	w.awaitedBefore += e.Clock.Now() - w.awaitedSince
	e.awaitedCount.Add(-1)
	e.Counters.leave(Stats{})
}

// countUnmarkedWait counts and reports a wait that ended before it had any work.
func (e *Engine) countUnmarkedWait(r Request, took time.Duration, err error) {
	s := oneWait(err)
	if err == nil {
		s.Polling = took
	}
	e.Counters.add(s)
	e.deliver(e.newReport(r.Hint, took, err))
}

// learn adds the length of claimed work that has finished to its history, and counts a wrong prediction.
func (e *Engine) learn(w *Work) {
	span, window := w.outcome.span, w.schedule.Window
	e.histories.observe(w)
	if span.Done <= firstPoll {
		e.recent.of(w.Target).noteQuick(true)
	} else {
		e.recent.of(w.Target).noteSlow()
	}
	switch {
	case w.schedule.Style.Polls() || window == schedule.Window{}:
	case span.Busy > window.To:
		e.Counters.add(Stats{EarlyPredictions: 1})
	case span.Done < window.From:
		e.Counters.add(Stats{LatePredictions: 1})
	}
}
