package schedule

import (
	"math/bits"
	"time"
)

const (
	// dueHorizon is how far ahead a predicted end counts as soon. It exceeds
	// shortGuardGap, so that the sleep that approaches the end falls within it.
	dueHorizon = 4 * time.Millisecond
	// dueGap is the gap from which queries are too sparse for punctuality to matter.
	dueGap = time.Millisecond

	// gridPerWaiter is about what it costs to serve a waiter. The grid widens by this for each
	// one that is due, since a finer grid would wake the poller more often than it can serve them.
	gridPerWaiter = 4 * time.Microsecond
	// minGrid is the finest grid. The others are this times a power of two, so that every point
	// of a coarse one lies on the finer ones too.
	minGrid = 25 * time.Microsecond
)

// Due reports whether the work may end soon, at a time that can be met closely.
// Waits that are not due lose nothing by sharing wake-ups.
func (w *Wait) Due(now time.Duration) bool {
	switch {
	case w.Style.Polls():
		return true
	case w.Style == Adaptive && w.queried && w.mayEnd() && w.allowance(now) < dueGap:
		return true
	default:
		return w.Window.From-now <= dueHorizon && w.gap() < dueGap
	}
}

// NextShared returns the time of the next query, for one of several waits that a poller serves.
// It moves the time onto a grid, so that one wake-up serves many. due is how many of the waits
// are due. markedAt and the result are on the poller's clock.
func (w *Wait) NextShared(markedAt time.Duration, due int) time.Duration {
	if w.pollsAt(w.lastBusyAt) {
		return markedAt + w.lastBusyAt
	}
	at, punctual := w.predicted()
	latest := w.guard()
	if punctual && !w.Due(w.lastBusyAt) { // query shortly before the window, so that the work is then seen to be due
		latest = min(latest, at-dueHorizon/2)
	}
	at = min(at, latest)
	if w.Style == Adaptive && w.mayEnd() {
		at = min(at, w.lastBusyAt+w.allowance(w.lastBusyAt))
	}

	// The grid stays small beside the work's length. It may be as wide as half the gap, except for
	// the query that aims at the window's start, and never so wide that it skips a guard query.
	grid := min(time.Duration(due)*gridPerWaiter, max(at, w.Window.From)/elapsedDivisor)
	if at != w.Window.From {
		grid = max(grid, (at-w.lastBusyAt)/2)
	}
	grid = max(min(grid, latest-w.lastBusyAt), minGrid)
	grid = minGrid << (bits.Len64(uint64(grid/minGrid)) - 1)

	// Take the nearest point that is after the last query and no later than the guard.
	next := max((markedAt + at).Round(grid), (markedAt + w.lastBusyAt + grid).Truncate(grid))
	return min(next, (markedAt + latest).Truncate(grid))
}
