// Package schedule decides when to query GPU work next. It is pure: every time is
// an argument, so it is tested on traces without sleeping.
//
// Two things ask for queries, and the earlier one wins. The prediction aims at the
// window in which past waits say the work will end. Guard queries catch a wrong
// prediction, and thin out as the wait goes on. Style Adaptive then shortens the step
// wherever sleeping would cost the program speed (adaptive.go).
package schedule

import "time"

// Style is how a wait trades CPU for latency.
type Style uint8

// The styles.
const (
	Adaptive Style = iota // sleep where that costs under 1% of the time waited, and else poll
	Block                 // sleep, and never poll
	Spin                  // poll
	Yield                 // poll, and offer the core to other threads
)

// Polls is true for the styles that never sleep.
func (s Style) Polls() bool { return s == Spin || s == Yield }

// The gap between guard queries is the time already waited, within the first two
// limits. From ten times the second on, it is a tenth of that time, up to the third.
const (
	minGuardGap   = 300 * time.Microsecond // about as late as the driver's blocking wait
	shortGuardGap = 3 * time.Millisecond
	maxGuardGap   = 100 * time.Millisecond
	guardDivisor  = 10
)

const (
	// queriesPerWindow trades CPU for lateness when the work varies.
	queriesPerWindow = 12

	// However wide the window, the gap stays small beside the time so far or beside
	// the longest expected time, whichever allows more.
	baseGap        = 50 * time.Microsecond
	elapsedDivisor = 8
	lengthDivisor  = 100

	// sparseGap is where the gap stops growing, since a wake-up this often costs only
	// a few per cent of a core. Work that is far overdue goes on to a fraction of the overrun.
	sparseGap      = 1500 * time.Microsecond
	overrunDivisor = 32

	// punctualGap is the widest gap at which it pays to reach the window on time.
	punctualGap = 125 * time.Microsecond

	// Style Block keeps its gaps wide enough to be worth sleeping through: a third of
	// the time so far for the shortest work, then this base and a sixteenth, up to the limit.
	blockShortDivisor, blockDivisor = 3, 16
	blockBaseGap                    = 30 * time.Microsecond
	maxBlockGap                     = 250 * time.Microsecond
	minBlockSleep                   = minSleep / 2
)

// Step is what to do before the next query.
type Step struct {
	// Sleep is how long to sleep. With 0, query at once.
	Sleep          time.Duration
	untilNextQuery time.Duration // the time to the query that was aimed at; lateness is learnt for each such length
}

// Wait is the schedule for one piece of work. All its times count from the mark.
type Wait struct {
	Style  Style
	Window Window
	Pace   Pace

	queried    bool
	paused     bool
	slept      bool          // two queries were far enough apart for a sleep
	resumed    bool          // the next query is to be made at once
	began      time.Duration // the first query, moved on by the length of each pause
	lastBusyAt time.Duration // the latest query
}

// Busy records that a query, begun at the given time, found the work unfinished.
func (w *Wait) Busy(at time.Duration) {
	switch {
	case !w.queried:
		w.queried, w.began = true, at
	case w.paused:
		w.began += at - w.lastBusyAt
	case at-w.lastBusyAt >= minSleep:
		w.slept = true
	}
	w.lastBusyAt, w.paused, w.resumed = at, false, false
}

// Pause records that nobody waits any more. The time between the queries on either
// side does not count as waited, so it does not thin out the guard queries.
func (w *Wait) Pause() { w.paused = true }

// Resume asks for a query at once. A new wait with a short deadline would otherwise
// time out on work that has finished since the last query.
func (w *Wait) Resume() { w.resumed = true }

// Queried reports whether Busy has been called, since the wait began or was resumed.
func (w *Wait) Queried() bool { return w.queried && !w.resumed }

// Done returns what there is to learn, once the work has been found finished.
func (w *Wait) Done(at time.Duration) Span { return Span{w.lastBusyAt, at} }

// Next returns the step to take now.
func (w *Wait) Next(now time.Duration, lateness *Lateness) Step {
	if w.pollsAt(now) {
		return Step{}
	}
	at, punctual := w.predicted()
	step := Step{at - now, at - now}
	if w.Style == Adaptive {
		step = lateness.toward(at-now, punctual)
	}
	if guard := lateness.within(w.guard() - now); guard.Sleep < step.Sleep {
		step = guard
	}
	if w.Style == Block {
		step.Sleep = max(step.Sleep, minBlockSleep)
	} else if allowance := w.allowance(now); step.untilNextQuery > allowance && (w.mayEnd() || w.Pace.doubts()) {
		step = lateness.toward(allowance, true)
	}
	return step
}

// pollsAt reports whether the next query is to follow at once, whatever the prediction says.
func (w *Wait) pollsAt(now time.Duration) bool {
	return !w.Queried() || w.Style.Polls() || (w.Style == Adaptive && w.tooShortToSleep(now))
}

// guard is the latest time for the next query.
func (w *Wait) guard() time.Duration {
	waited := w.lastBusyAt - w.began
	return w.lastBusyAt + min(max(min(waited, shortGuardGap), minGuardGap, waited/guardDivisor), maxGuardGap)
}

// predicted is when the prediction wants the next query, and whether to wake
// early for it rather than late.
func (w *Wait) predicted() (at time.Duration, punctual bool) {
	if w.lastBusyAt >= w.Window.From {
		return w.lastBusyAt + w.gap(), false
	}
	return w.Window.From, w.gap() < punctualGap
}

// gap spaces the queries from the start of the window on: as close as the window
// is narrow, and wider again as the work runs over.
func (w *Wait) gap() time.Duration {
	from, to := w.Window.From, w.Window.To
	elapsed := max(w.lastBusyAt, from)
	gap := min(
		max((to-from)/queriesPerWindow, (elapsed-to)/2),
		max(baseGap+elapsed/elapsedDivisor, to/lengthDivisor),
		max(sparseGap, to/lengthDivisor, (elapsed-to)/overrunDivisor),
	)
	if w.Style == Block {
		gap = max(gap, minBlockSleep+min(elapsed/blockShortDivisor, blockBaseGap+elapsed/blockDivisor, maxBlockGap))
	}
	return gap
}
