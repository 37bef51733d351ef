package wait

import (
	"runtime"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/timer"
)

const (
	// maxBatch is how many queries the poller makes before it wakes their waiters,
	// and looks for work that has become due.
	maxBatch = 32
	// After maxAwake without a sleep, the poller parks for pollerRest, so that it keeps no
	// processor from other goroutines. Yielding is not enough: only a processor that goes
	// idle looks at the network.
	maxAwake   = 250 * time.Microsecond
	pollerRest = 10 * time.Microsecond
	// maxPassedOver is how long a query may be put off for the sake of work that is due.
	maxPassedOver = 250 * time.Microsecond
)

// poller is the state of the goroutine that queries for all the parked waiters.
// It runs only while there are any. Engine.mu guards it.
type poller struct {
	running  bool
	timer    timer.Timer
	wakeAt   time.Duration // 0 while it is awake
	lateness schedule.Lateness
	batch    [maxBatch]*Work // memory for takeBatchLocked
}

// wakeBy shortens the poller's sleep, if that would last beyond the given time.
func (p *poller) wakeBy(at, now time.Duration) {
	if at < p.wakeAt {
		p.wakeAt = at
		p.timer.Set(at - now)
	}
}

func (e *Engine) polledCountLocked() int {
	return len(e.queues[polledSoon]) + len(e.queues[polledLater])
}

// planPollLocked sets the time of the work's next query, sees that the poller is
// there by then, and returns the state for it.
func (e *Engine) planPollLocked(w *Work) state {
	now, wasDue := e.Clock.Now(), w.due
	e.updateDue(w, now)
	if e.needsOwnWakeUps(w) {
		w.step = w.schedule.Next(now-w.markedAt, &e.poller.lateness)
		w.queryAt = now + w.step.Sleep
		if w.due && !wasDue && e.SleepPermits.available() && e.suitsDirect(w, now) { // a waiter can take over, and be more punctual
			for wt := range w.waiters {
				signal(wt.wake)
			}
		}
	} else {
		w.queryAt = max(w.schedule.NextShared(w.markedAt, int(e.dueCount.Load())), now)
		w.step = schedule.Step{Sleep: w.queryAt - now}
	}
	e.poller.wakeBy(w.queryAt, now)
	if !e.poller.running {
		e.poller.running = true
		e.start(e.goroutines.runPoller)
	}
	if w.due {
		return polledSoon
	}
	return polledLater
}

// runPoller sleeps and queries in turn, until its queues are empty.
func (e *Engine) runPoller() {
	defer e.driverUsers.Done()
	e.mu.Lock()
	defer e.mu.Unlock()
	restAt, wokeWaiters := e.Clock.Now()+maxAwake, false
	for e.polledCountLocked() > 0 {
		now, first := e.Clock.Now(), e.firstPolledLocked()
		if first.queryAt > now || now > restAt {
			e.parkPollerLocked(first, now)
			restAt, wokeWaiters = e.Clock.Now()+maxAwake, false
		} else if wokeWaiters && first.step.Sleep == 0 {
			// Go queues a woken goroutine behind the one that woke it. Let it run before polling on.
			e.mu.Unlock()
			runtime.Gosched()
			e.mu.Lock()
			wokeWaiters = false
		}
		someEnded := e.pollBatchLocked()
		wokeWaiters = wokeWaiters || someEnded
	}
	e.poller.running = false
}

// firstPolledLocked returns the work whose query comes first. There must be some.
func (e *Engine) firstPolledLocked() *Work {
	soon, later := e.queues[polledSoon], e.queues[polledLater]
	if len(soon) == 0 || (len(later) > 0 && later[0].queryAt < soon[0].queryAt) {
		return later[0]
	}
	return soon[0]
}

// parkPollerLocked sleeps without the lock until the first work's query, or for a rest if
// that has come already. wakeBy can end the sleep sooner.
func (e *Engine) parkPollerLocked(first *Work, now time.Duration) {
	p, step, at := &e.poller, first.step, first.queryAt
	if at <= now {
		step, at = schedule.Step{}, now+pollerRest
	}
	if p.timer == nil {
		p.timer = e.Clock.NewTimer(timer.Park)
	}
	p.wakeAt = at
	p.timer.Set(at - now)
	e.mu.Unlock()
	p.timer.Wait()
	woke := e.Clock.Now()
	e.mu.Lock()
	if p.wakeAt == at { // a sleep that was cut short says nothing about lateness
		p.lateness.Observe(step, woke-at)
	}
	p.wakeAt = 0
}

// pollBatchLocked queries some of the work whose time has come, without the lock.
func (e *Engine) pollBatchLocked() (someEnded bool) {
	now := e.Clock.Now()
	batch := e.takeBatchLocked(now)
	if len(batch) == 0 {
		return false
	}
	e.mu.Unlock()
	if batch[0].step.Sleep == 0 {
		e.betweenPolls(batch[0], now)
	}
	e.queryAll(batch, e.queryOnSchedule)
	e.mu.Lock()

	for _, w := range batch {
		someEnded = someEnded || w.outcome.endsWork()
		e.unclaimLocked(w, toPoller)
	}
	clear(batch)
	return someEnded
}

// takeBatchLocked claims the work to query next. Due work goes first and by itself, so that
// the rest does not delay its waiters. But work that is polled without a pause is always
// ready, and would starve the rest. So once that has been passed over for long, it gets half the batch.
func (e *Engine) takeBatchLocked(now time.Duration) []*Work {
	batch, later := e.poller.batch[:0], e.queues[polledLater]
	if len(later) > 0 && now-later[0].queryAt > maxPassedOver {
		batch = e.claimReadyLocked(batch, polledSoon, maxBatch/2, now)
		return e.claimReadyLocked(batch, polledLater, maxBatch, now)
	}
	batch = e.claimReadyLocked(batch, polledSoon, maxBatch, now)
	if len(batch) > 0 {
		return batch
	}
	return e.claimReadyLocked(batch, polledLater, maxBatch, now)
}

// claimReadyLocked fills the batch up to limit with a queue's work whose time has come.
func (e *Engine) claimReadyLocked(batch []*Work, from state, limit int, now time.Duration) []*Work {
	q := &e.queues[from]
	for len(batch) < limit && len(*q) > 0 && (*q)[0].queryAt <= now {
		batch = append(batch, (*q)[0])
		e.claimLocked((*q)[0])
	}
	return batch
}
