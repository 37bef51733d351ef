package wait

// The short way is for a wait whose stream has little or nothing left to do, as many have. The shim makes
// all its driver calls in one call from Go, where the long way makes a dozen. A solver makes such a wait every
// few dozen microseconds, so Go looks up no map here, and leaves the timing to the shim.

import (
	"context"
	"time"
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
