package wait

// The short way is for a wait whose stream has little or nothing left to do, as many have. The shim makes
// all its driver calls in one call from Go, where the long way makes a dozen. A solver makes such a wait every
// few dozen microseconds, so this path reads no clock and looks up no map.

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
)

// ShortWay is how far Shim.FinishSoon has come.
type ShortWay uint8

// The results of Shim.FinishSoon.
const (
	NotTaken     ShortWay = iota // as when a launch has lately found its queue full, which could hold it up
	StillBusy                    // the work goes on, but the driver answers
	WasIdle                      // the first query found the work finished
	FinishedSoon                 // a later one did
)

func (s ShortWay) endsWait() bool { return s == WasIdle || s == FinishedSoon }

// tryShortWay returns how far it came, and how long that took. It counts a wait that it ends.
func (e *Engine) tryShortWay(ctx context.Context, r Request) (ShortWay, time.Duration) {
	shim := e.Shim()
	if shim == nil || r.Target.kind != oneStream || e.id == 0 {
		return NotTaken, 0
	}
	recent := e.recent.of(r.Target)
	if recent.allWereSlow() {
		if _, limited := ctx.Deadline(); !limited { // with a deadline, even a try in vain saves a hand-off
			return NotTaken, 0
		}
	}
	if !e.shortWays.TryRLock() {
		return NotTaken, 0
	}
	// The driver may yet hold this up as it does a marking, so it is limited in the same way.
	short, took := NotTaken, time.Duration(0)
	if e.Counters.inShortWay.Add(1) <= maxMarking && !r.isStopped() {
		short, took = shim.FinishSoon(e.Context, e.id, r.Target.stream, e.unusedStream, recent.pollTime(r.Style))
	}
	e.Counters.inShortWay.Add(-1)
	e.shortWays.RUnlock()
	if short.endsWait() {
		recent.noteQuick(short == FinishedSoon)
		e.countUnmarkedWait(r, took, nil)
	}
	return short, took
}

// firstPoll is how long a wait polls before anything else, if recent ones for its target have
// ended so soon. Predicting and choosing how to sleep would take a good part of that.
const firstPoll = 25 * time.Microsecond

// forgetAfter is how many slow waits it takes for a target's quick ones to count as over.
const forgetAfter = 8

// recentWaits says whether a target's latest waits were quick, which is to end within firstPoll. It is
// only a hint, so two waits may overwrite each other's notes. The zero value suits a new target.
type recentWaits struct {
	pollsLeft  atomic.Int32 // slow waits that may still begin with a poll
	slowInARow atomic.Int32 // up to forgetAfter
}

// recentByTarget has a fixed size, so targets may share an entry.
type recentByTarget [1 << recentBits]recentWaits

const recentBits = 8

func (all *recentByTarget) of(t Target) *recentWaits {
	const goldenRatio = 0x9e3779b97f4a7c15 // which spreads handles that differ in few bits
	return &all[(uint64(t.stream)+uint64(t.event)+uint64(t.kind))*goldenRatio>>(64-recentBits)]
}

func (r *recentWaits) allWereSlow() bool { return r.slowInARow.Load() >= forgetAfter }

// pollTime returns firstPoll or 0.
func (r *recentWaits) pollTime(style schedule.Style) time.Duration {
	if r.pollsLeft.Load() == 0 || style == schedule.Block {
		return 0
	}
	return firstPoll
}

// noteQuick takes false for a wait that would have needed no poll.
func (r *recentWaits) noteQuick(polled bool) {
	update(&r.slowInARow, 0)
	if polled {
		update(&r.pollsLeft, forgetAfter)
	}
}

func (r *recentWaits) noteSlow() {
	update(&r.slowInARow, min(r.slowInARow.Load()+1, forgetAfter))
	update(&r.pollsLeft, max(r.pollsLeft.Load()-1, 0))
}

// update stores only a new value, since an atomic store costs far more than a load.
func update(counter *atomic.Int32, value int32) {
	if counter.Load() != value {
		counter.Store(value)
	}
}
