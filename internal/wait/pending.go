package wait

import (
	"context"
	"errors"
)

const (
	// maxUnqueried is how much work may lie without a waiter before Mark looks for some that
	// has finished. That frees the markers of dropped work without a garbage collection.
	maxUnqueried = firstMarkers / 2
	// queriesPerMark is how much it looks at. It exceeds the one piece of work that
	// a mark adds, so that a backlog shrinks.
	queriesPerMark = 2
)

var errDropped = errors.New("nobody can wait for the work any more")

// Pending is marked work that can be waited for later, any number of times.
type Pending struct {
	engine *Engine
	work   *Work
}

// Mark marks a stream's work. It is not queried on a schedule until someone waits.
func (e *Engine) Mark(r Request) (Pending, error) {
	start := e.Clock.Now()
	permit, err := e.takeMarkPermit(context.Background(), r)
	if err != nil {
		return Pending{}, err
	}
	w, past := new(Work), e.histories.ofTarget(r.Target, start)
	e.mu.Lock()
	err = e.beginLocked(w, r, permit, start, past)
	e.mu.Unlock()
	if err != nil {
		return Pending{}, err
	}
	e.askShim(w)
	w.outcome.err = e.run(func() error { return e.mark(w) })
	w.schedule.Window = e.histories.expect(w)
	e.queryForgotten()
	e.markPermits.giveBack(permit)
	e.unclaim(w, toPoller)
	p := Pending{e, w}
	return p, p.Err()
}

// queryForgotten queries the work that has lain longest without a waiter, if there is much of it.
func (e *Engine) queryForgotten() {
	var memory [queriesPerMark]*Work
	batch := memory[:0]
	e.mu.Lock()
	defer e.mu.Unlock()
	q := &e.queues[unqueried]
	for len(batch) < queriesPerMark && len(*q) > maxUnqueried && !(*q)[0].isAwaited() {
		batch = append(batch, (*q)[0])
		e.claimLocked((*q)[0])
	}
	if len(batch) == 0 {
		return
	}
	e.mu.Unlock()
	e.queryAll(batch, e.queryOffSchedule)
	e.mu.Lock()
	for _, w := range batch {
		w.queryAt = e.Clock.Now() // which sends it to the back of the queue
		e.unclaimLocked(w, toPoller)
	}
}

// Ended reports whether the work is known to have ended, in any way.
func (p Pending) Ended() bool { return p.work.ended.Load() }

// Err is the work's result, or nil until it has ended.
func (p Pending) Err() error {
	if !p.Ended() {
		return nil
	}
	return p.work.err
}

// Query asks the driver about the work, unless it has ended, and ends it if the answer says so.
func (p Pending) Query() {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if !p.Ended() {
		p.engine.queryAsideLocked(p.work)
	}
}

// queryAsideLocked queries work that has a marker and has not ended, and reports whether it has
// ended now. It lets go of the lock meanwhile. It takes no claim, since a waiter keeps that while it sleeps.
func (e *Engine) queryAsideLocked(w *Work) (ended bool) {
	w.extraQueries++
	e.driverUsers.Add(1)
	defer e.driverUsers.Done()

	e.mu.Unlock()
	finished := false
	err := e.run(func() (err error) {
		finished, err = e.query(w.marker)
		return err
	})
	e.mu.Lock()

	if finished || err != nil {
		e.endLocked(w, err)
	}
	ended = w.ended.Load()
	w.extraQueries--
	e.recycleLocked(w)
	return ended
}

// Await returns when the work or ctx has ended.
func (p Pending) Await(ctx context.Context) {
	if p.Ended() || ctx.Err() != nil {
		return
	}
	e, w, wt := p.engine, p.work, newWaiter()
	e.mu.Lock()
	if w.ended.Load() {
		e.mu.Unlock()
		return
	}
	e.addWaiterLocked(w, wt)
	e.querySoonLocked(w)
	e.mu.Unlock()
	e.await(ctx, w, wt)
	p.leave(wt, ctx.Err())
}

// querySoonLocked brings the work's next query forward to now, for a waiter that has just come.
// After a long wait the queries are up to 100 ms apart, and a retry with a short deadline
// would time out on work that has finished. Claimed work is about to be queried anyway.
func (e *Engine) querySoonLocked(w *Work) {
	if w.state == claimed {
		return
	}
	w.schedule.Resume()
	if w.state.isPolled() {
		e.moveLocked(w)
	}
}

// leave removes a waiter, and delivers the report if that ended a wait.
func (p Pending) leave(wt *waiter, gaveUp error) {
	p.engine.mu.Lock()
	report := p.engine.removeWaiterLocked(p.work, wt, gaveUp)
	p.engine.mu.Unlock()
	p.engine.deliver(report)
}

// Done has the poller query the work until it ends, and returns a channel that is closed then.
func (p Pending) Done() <-chan struct{} {
	e, w := p.engine, p.work
	e.mu.Lock()
	defer e.mu.Unlock()
	if w.ended.Load() {
		if w.done == nil {
			w.done = make(chan struct{})
			close(w.done)
		}
		return w.done
	}
	if w.done == nil {
		e.startWaitLocked(w)
		w.done = make(chan struct{})
	}
	e.querySoonLocked(w)
	e.ensureQueriedLocked(w)
	return w.done
}

// Drop is for work that nobody can wait for any more. Work whose Done channel is out
// goes on as it was, since someone may hold just that.
func (p Pending) Drop() {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if !p.Ended() && !p.work.isAwaited() {
		p.engine.abandonLocked(p.work)
	}
}
