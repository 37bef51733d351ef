package wait

import (
	"container/heap"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/schedule"
)

// Request is the work to mark, and how to wait for it.
type Request struct {
	Target Target
	Hint   Hint
	Style  schedule.Style
	// OwnStyle is true if Style was chosen for this very work. Other processes cannot change it then.
	OwnStyle bool
	// Owner is closed, and then passed to Engine.Stop, to end the work.
	Owner <-chan struct{}
}

func (r Request) isStopped() bool {
	select {
	case <-r.Owner:
		return true
	default:
		return false
	}
}

// state is who queries a piece of work next. The package's comment has the transitions.
type state uint8

const (
	unqueried   state = iota // nobody, until a waiter sees to it
	polledSoon               // the poller; the work is due
	polledLater              // the poller, after the work that is due
	contextSync              // the next call of cuCtxSynchronize; the work has no marker
	claimed                  // the one goroutine that has the claim
	retired                  // nobody; the work has ended

	// queueCount is the number of states that have a queue in Engine.queues.
	queueCount = claimed
)

func (s state) isQueue() bool  { return s < queueCount }
func (s state) isPolled() bool { return s == polledSoon || s == polledLater }

// successor says who takes over awaited work that goes on after a claim.
type successor bool

const (
	toPoller successor = true  // or to runContextSyncs, if the work has no marker
	toWaiter successor = false // which is about to call Engine.chooseSleep
)

// Work is a piece of GPU work, from its marking until its last waiter has left.
type Work struct {
	Request
	markedAt time.Duration
	ended    atomic.Bool  // set under Engine.mu, after err
	polled   atomic.Int64 // nanoseconds of the present wait that were spent polling
	// targetGone is set once the caller is free to destroy the target, which must not be used from then on.
	targetGone atomic.Bool

	// These belong to whoever has the claim, and otherwise Engine.mu guards them.
	markPermit *line      // until the work is marked
	marker     cuda.Event // changes only during the marking, and once the work has retired
	watch      watch
	launches   Launches
	past       targetPast    // as of the mark
	publishAt  time.Duration // when to tell the shim of the wait's progress next
	schedule   schedule.Wait
	step       schedule.Step // the sleep before the next query
	queryAt    time.Duration // of the next query; in the queue unqueried, of the last
	due        bool
	outcome    outcome

	// Engine.mu guards these.
	state         state
	queueIndex    int      // in the state's queue
	unendedIndex  int      // in Engine.unended
	hasMarker     bool     // the marking is over, and has left it one
	isWatched     bool     // the field watch was set at the end of the last claim
	neverSleeps   bool     // by its style, as of the end of the last claim
	published     Progress // what the shim has been told of the present wait; only Waited and Polling count
	isAbandoned   bool     // see abandonLocked
	extraQueries  int      // calls of queryAsideLocked that are using the marker
	waiters       map[*waiter]struct{}
	done          chan struct{} // from Pending.Done; it counts as a waiter that never leaves
	awaitedSince  time.Duration
	awaitedBefore time.Duration // in earlier stretches that ended no wait, as when WaitAny returned other work
	err           error         // the result
	report        Report        // of the latest wait, until someone takes it

	// Only Engine.Wait's work has these. It is reused with them, so that a wait does not allocate.
	soleWaiter *waiter
	marked     chan struct{} // gets a signal when a claim ends that may have used the target
}

// outcome is what a claim found out. The zero value is work that is still running.
type outcome struct {
	finished bool
	timed    bool // span is known
	span     schedule.Span
	err      error
}

func (o outcome) endsWork() bool { return o.finished || o.err != nil }

// beginLocked makes w new work, claimed by the caller. If the owner has stopped, it gives
// back the permit to mark instead: Engine.Stop may have run already, and would miss this work.
func (e *Engine) beginLocked(w *Work, r Request, permit *line, markedAt time.Duration, past targetPast) error {
	if r.isStopped() {
		e.markPermits.giveBack(permit)
		return ErrStopped
	}
	*w = Work{
		Request: r, markedAt: markedAt, queryAt: markedAt, publishAt: markedAt + publishInterval,
		schedule: schedule.Wait{Style: r.Style, Pace: past.pace.Later(markedAt)}, past: past, neverSleeps: r.Style.Polls(),
		markPermit: permit, marker: e.freeMarkers.pop(), state: claimed, unendedIndex: len(e.unended),
		waiters: w.waiters, soleWaiter: w.soleWaiter, marked: w.marked,
	}
	e.unended.push(w)
	e.driverUsers.Add(1)
	return nil
}

// claimLocked takes the work out of its queue. unclaimLocked must follow.
func (e *Engine) claimLocked(w *Work) {
	e.dequeueLocked(w)
	w.state = claimed
	e.driverUsers.Add(1)
}

// unclaimLocked gives up the claim, and acts on its outcome.
func (e *Engine) unclaimLocked(w *Work, next successor) {
	defer e.driverUsers.Done()
	if w.isWatched {
		signal(w.marked)
	}
	w.hasMarker, w.isWatched, w.neverSleeps = w.marker != 0, w.watch != notWatched, w.schedule.Style.Polls()
	if w.outcome.endsWork() && !w.ended.Load() {
		if w.outcome.timed && w.outcome.err == nil {
			e.learn(w)
		}
		e.endLocked(w, w.outcome.err)
	}
	if w.ended.Load() {
		e.retireLocked(w)
	} else {
		e.enqueueLocked(w, next)
	}
}

func (e *Engine) unclaim(w *Work, next successor) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unclaimLocked(w, next)
}

// moveLocked puts queued work into the queue that fits it now.
func (e *Engine) moveLocked(w *Work) {
	e.dequeueLocked(w)
	e.enqueueLocked(w, toPoller)
}

// ensureQueriedLocked leaves awaited work to the poller, unless someone is querying it already.
func (e *Engine) ensureQueriedLocked(w *Work) {
	if w.state == unqueried {
		e.moveLocked(w)
	}
}

// enqueueLocked picks the work's queue, and starts the goroutine that serves it.
func (e *Engine) enqueueLocked(w *Work, next successor) {
	switch {
	case !w.isAwaited():
		w.schedule.Pause()
		e.setDue(w, false)
		w.state = unqueried
	case next == toWaiter:
		w.state = unqueried
	case w.marker == 0:
		w.state = contextSync
		e.startContextSyncsLocked()
	default:
		w.state = e.planPollLocked(w)
	}
	heap.Push(&e.queues[w.state], w)
}

func (e *Engine) dequeueLocked(w *Work) {
	heap.Remove(&e.queues[w.state], w.queueIndex)
	if w.state.isPolled() && e.polledCountLocked() == 0 {
		e.poller.wakeBy(0, 0) // so that it ends now, and not after its sleep
	}
}

// updateDue asks the schedule whether the work is due now. Like setDue, it needs the
// claim, or the lock if there is no claim.
func (e *Engine) updateDue(w *Work, now time.Duration) { e.setDue(w, w.schedule.Due(now-w.markedAt)) }

func (e *Engine) setDue(w *Work, due bool) {
	if due && !w.due {
		e.dueCount.Add(1)
	} else if w.due && !due {
		e.dueCount.Add(-1)
	}
	w.due = due
}

// endLocked gives the work its result, unless it has one, and tells its waiters.
func (e *Engine) endLocked(w *Work, err error) {
	if w.ended.Load() {
		return
	}
	if w.isAwaited() {
		e.countWaitLocked(w, err)
	}
	if len(w.waiters) == 0 {
		e.deliverLaterLocked(w)
	}
	w.err = err
	w.ended.Store(true)
	w.targetGone.Store(true)
	for waiter := range w.waiters {
		waiter.workEnded(err)
	}
	if w.done != nil {
		close(w.done)
	}

	if w.isAbandoned {
		e.forgetAbandonedLocked(w)
	}
	last := e.unended.pop()
	if last != w {
		e.unended[w.unendedIndex], last.unendedIndex = last, w.unendedIndex
	}
	if w.state != claimed {
		e.dequeueLocked(w)
		e.retireLocked(w)
	}
}

func (e *Engine) end(w *Work, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endLocked(w, err)
}

// retireLocked is for work that has ended, is in no queue, and has no claim on it.
func (e *Engine) retireLocked(w *Work) {
	e.setDue(w, false)
	w.state = retired
	e.recycleLocked(w)
}

// recycleLocked frees retired work's marker, and then the Work itself, for reuse. It is
// called whenever a user lets go, and frees only what has no user left.
func (e *Engine) recycleLocked(w *Work) {
	if w.state != retired || w.extraQueries > 0 {
		return
	}
	e.freeMarkerLocked(w)
	if w.soleWaiter != nil && len(w.waiters) == 0 && len(e.freeWork) < maxFree {
		e.freeWork.push(w)
	}
}
