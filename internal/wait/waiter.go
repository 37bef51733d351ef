package wait

import (
	"context"
	"sync/atomic"
)

// waiter is a goroutine that waits for one piece of work, or for several.
type waiter struct {
	// wake gets a signal when some of the work ends, or when it becomes worth a direct sleep.
	wake chan struct{}
	// These sum up the work that has ended, so that a waiter for much work need not go through it.
	ended  atomic.Int64
	failed atomic.Bool
}

func newWaiter() *waiter { return &waiter{wake: make(chan struct{}, 1)} }

func (wt *waiter) workEnded(err error) {
	if err != nil {
		wt.failed.Store(true)
	}
	wt.ended.Add(1)
	signal(wt.wake)
}

// park returns on the next signal, or when ctx ends.
func (wt *waiter) park(ctx context.Context) {
	select {
	case <-wt.wake:
	case <-ctx.Done():
	}
}

// signal never blocks. The channel has room for one, so the receiver misses nothing.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// drain takes out a signal that nobody has received.
func drain(c <-chan struct{}) {
	select {
	case <-c:
	default:
	}
}

// await returns when the work or ctx has ended. wt must be one of the work's waiters.
func (e *Engine) await(ctx context.Context, w *Work, wt *waiter) {
	for !w.ended.Load() && ctx.Err() == nil {
		s := e.chooseSleep(w)
		if s != nil {
			e.sleepDirectly(ctx, w, s)
		}
		if !w.ended.Load() {
			wt.park(ctx)
		}
	}
}

func (w *Work) isAwaited() bool { return len(w.waiters) > 0 || w.done != nil }

// startWaitLocked starts counting a wait, unless the work has a waiter already. It comes just
// before a waiter is added to work that has not ended.
func (e *Engine) startWaitLocked(w *Work) {
	if !w.isAwaited() {
		w.awaitedSince = e.Clock.Now()
		e.awaitedCount.Add(1)
		e.Counters.enter()
	}
}

// addWaiterLocked is for work that has not ended. removeWaiterLocked must follow.
func (e *Engine) addWaiterLocked(w *Work, wt *waiter) {
	e.startWaitLocked(w)
	if w.waiters == nil {
		w.waiters = map[*waiter]struct{}{}
	}
	w.waiters[wt] = struct{}{}
}

// removeWaiterLocked stops the queries if the last waiter leaves work that goes on. If gaveUp
// is not nil, that counts as a wait with this result. The caller must deliver the report.
func (e *Engine) removeWaiterLocked(w *Work, wt *waiter, gaveUp error) Report {
	delete(w.waiters, wt)
	if w.ended.Load() || w.isAwaited() {
		return w.takeReportLocked()
	}
	if gaveUp != nil {
		e.countWaitLocked(w, gaveUp)
	} else {
		e.suspendWaitLocked(w)
	}
	if w.state != claimed {
		e.moveLocked(w)
	}
	return w.takeReportLocked()
}
