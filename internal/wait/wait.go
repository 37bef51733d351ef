package wait

import (
	"context"
	"time"
)

// markGrace is how long a wait whose time is up lets the marking finish, so that
// the caller's stream or event is normally out of use when the wait returns.
const markGrace = 500 * time.Microsecond

// minFillTime is less than the fastest program takes to fill a stream's queue, which holds about a thousand launches.
const minFillTime = time.Millisecond

// Wait marks work and waits for it. It returns nil once the work has finished.
func (e *Engine) Wait(ctx context.Context, r Request) error {
	if err := ctx.Err(); err != nil && !r.isStopped() {
		e.countUnmarkedWait(r, 0, err)
		return err
	}
	short, took := e.tryShortWay(ctx, r)
	if short.endsWait() {
		return nil
	}

	start := e.Clock.Now() - took
	w, err := e.beginWait(ctx, r, start)
	if err != nil {
		e.countUnmarkedWait(r, e.Clock.Now()-start, err)
		return err
	}
	if _, limited := ctx.Deadline(); !limited || marksAtOnce(w, short) {
		e.markAndQuery(w)
		e.unclaim(w, toWaiter)
	} else {
		e.markElsewhere(ctx, w)
	}
	e.await(ctx, w, w.soleWaiter)
	return e.endWait(ctx, w)
}

// marksAtOnce reports whether a caller with a deadline may mark claimed work itself. The driver holds up
// a marking for as long as another thread is launching into a full queue, so there must be a sign that none is.
func marksAtOnce(w *Work, short ShortWay) bool {
	if short == StillBusy {
		return true
	}
	hasMarker := w.marker != 0 // making one is held up beside any full queue
	return hasMarker && w.Target.hasQueue() && w.markedAt-w.past.finishedUpTo < minFillTime
}

// beginWait returns new work with its one waiter. The caller has the claim, and a permit to mark.
func (e *Engine) beginWait(ctx context.Context, r Request, start time.Duration) (*Work, error) {
	past := e.histories.ofTarget(r.Target, start)
	e.Counters.enter() // the line for a permit is part of the wait, and Stats should show one that hangs there
	permit, err := e.takeMarkPermit(ctx, r)
	e.Counters.leave(Stats{})
	if err != nil {
		return nil, err
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.freeWork.pop()
	if w == nil {
		w = &Work{soleWaiter: newWaiter(), marked: make(chan struct{}, 1)}
	}
	drain(w.marked)
	if err := e.beginLocked(w, r, permit, start, past); err != nil {
		return nil, err
	}
	e.addWaiterLocked(w, w.soleWaiter)
	w.awaitedSince = start
	return w, nil
}

// endWait takes the one waiter off work, once that or ctx has ended, and returns the wait's result.
func (e *Engine) endWait(ctx context.Context, w *Work) error {
	w.targetGone.Store(true)
	e.mu.Lock()
	if w.isWatched && w.state == claimed { // the poller may be querying the target just now
		drain(w.marked)
		e.mu.Unlock()
		awaitClaim(w)
		e.mu.Lock()
	}
	err, gaveUp := w.err, !w.ended.Load()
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

// awaitClaim gives a claim that uses the work's target a little time to end.
func awaitClaim(w *Work) {
	select {
	case <-w.marked:
	case <-time.After(markGrace):
	}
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

// markElsewhere leaves markAndQuery and the claim to another goroutine, and returns once that
// is done or the wait's time is up. It wakes a thread, which is too dear to do for every wait.
func (e *Engine) markElsewhere(ctx context.Context, w *Work) {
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
	awaitClaim(w)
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

// markAndQuery sets the claim's outcome, gives back the permit, and predicts the end of work that goes on.
func (e *Engine) markAndQuery(w *Work) {
	e.askShim(w)
	w.outcome.err = e.run(func() error {
		if err := e.mark(w); err != nil || w.marker == 0 {
			return err
		}
		pollTime := e.recent.of(w.Target).pollTime(w.schedule.Style)
		for {
			if err := e.queryOnSchedule(w); err != nil || w.outcome.finished || w.queryAt-w.markedAt >= pollTime {
				return err
			}
			e.betweenPolls(w, w.queryAt)
		}
	})
	if !w.outcome.endsWork() {
		e.queryForgotten()
		w.schedule.Window = e.histories.expect(w)
	}
	e.markPermits.giveBack(w.markPermit)
}
