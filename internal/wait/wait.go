package wait

import (
	"context"
	"time"
)

// markGrace is how long a wait whose time is up lets the marking finish, so that
// the caller's stream or event is normally out of use when the wait returns.
const markGrace = 500 * time.Microsecond

// Wait marks work and waits for it. It returns nil once the work has finished.
func (e *Engine) Wait(ctx context.Context, r Request) error {
	start := e.Clock.Now()
	w, err := e.beginWait(ctx, r, start)
	if err != nil {
		e.countUnmarkedWait(r, start, err)
		return err
	}
	e.markWithin(ctx, w)
	e.await(ctx, w, w.soleWaiter)

	e.mu.Lock()
	err = w.err
	gaveUp := !w.ended.Load()
	if gaveUp {
		err = ctx.Err()
	}
	report := e.removeWaiterLocked(w, w.soleWaiter, err)
	if gaveUp {
		e.abandonLocked(w)
	} else {
		e.recycleLocked(w)
	}
	e.mu.Unlock()
	e.deliver(report)
	return err
}

// beginWait returns new work with its one waiter. The caller has the claim, and a permit to mark.
func (e *Engine) beginWait(ctx context.Context, r Request, start time.Duration) (*Work, error) {
	if err := ctx.Err(); err != nil && !r.isStopped() {
		return nil, err
	}
	e.Counters.enter() // the line for a permit is part of the wait, and Stats should show one that hangs there
	permit, err := e.takeMarkPermit(ctx, r)
	e.Counters.leave(Stats{})
	if err != nil {
		return nil, err
	}
	window := e.histories.expect(r.Target, r.Hint)

	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.freeWork.pop()
	if w == nil {
		w = &Work{soleWaiter: newWaiter(), marked: make(chan struct{}, 1)}
	}
	select {
	case <-w.marked: // left by a marking that outlasted its wait
	default:
	}
	if err := e.beginLocked(w, r, permit, start, window); err != nil {
		return nil, err
	}
	e.addWaiterLocked(w, w.soleWaiter)
	w.awaitedSince = start
	return w, nil
}

// takeMarkPermit first refuses a target that the caller's thread gives a meaning which a marker would not have.
func (e *Engine) takeMarkPermit(ctx context.Context, r Request) (*line, error) {
	if r.Target == perThreadStream && !r.isStopped() {
		return nil, ErrPerThread
	}
	if r.Target.dependsOnCurrentContext() && !r.isStopped() {
		if err := e.Binding.RefuseForeign(); err != nil {
			return nil, e.blameReset(err)
		}
	}
	return e.markPermits.take(ctx, r)
}

// markWithin marks the work, queries it once and gives up the claim.
//
// The driver holds up the marking for as long as another thread is launching into a
// full queue. So under a deadline it is left to another goroutine. That wakes a
// thread, which is too dear to do for every wait.
func (e *Engine) markWithin(ctx context.Context, w *Work) {
	if _, limited := ctx.Deadline(); !limited {
		e.markAndQuery(w)
		e.unclaim(w, toWaiter)
		return
	}
	e.toMark <- w
	e.start(e.goroutines.markNext)
	select {
	case <-w.marked:
		return
	case <-ctx.Done():
		e.end(w, ctx.Err())
	case <-w.Owner:
		e.end(w, ErrStopped)
	}
	select {
	case <-w.marked:
	case <-time.After(markGrace):
	}
}

// markNext is the goroutine that marks for one wait with a deadline. The waiter's claim
// and permit come to it with the work.
func (e *Engine) markNext() {
	defer e.driverUsers.Done()
	w := <-e.toMark
	e.markAndQuery(w)
	e.mu.Lock()
	defer e.mu.Unlock()
	signal(w.marked)
	e.unclaimLocked(w, toWaiter)
}

// markAndQuery sets the claim's outcome, and gives back the permit.
func (e *Engine) markAndQuery(w *Work) {
	w.outcome.err = e.run(func() error {
		if err := e.mark(w); err != nil || w.marker == 0 {
			return err
		}
		return e.queryOnSchedule(w)
	})
	if !w.outcome.endsWork() {
		e.queryForgotten()
	}
	e.markPermits.giveBack(w.markPermit)
}
