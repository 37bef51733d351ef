package predict

import (
	"math"
	"math/bits"
	"time"
)

// Never is the time of a look that the alarm makes needless.
const Never time.Duration = math.MaxInt64 / 2

const (
	// Before the window, looks only catch a wrong prediction. They start about as
	// far apart as the driver's blocking wait is late, and thin out as the
	// prediction holds.
	shortestBackstop = 250 * time.Microsecond
	longestBackstop  = 2 * time.Millisecond

	// longestGap spaces the looks at work that may end at any moment.
	longestGap = time.Millisecond

	// looksPerWindow trades CPU for lateness when the work varies.
	looksPerWindow = 12

	// alarmWorthwhile is the length of wait at which backstop looks come to cost
	// more than one interrupt.
	alarmWorthwhile = 4 * longestBackstop

	// frugalGap keeps a waiter that never polls from napping so briefly that it
	// might as well have.
	frugalGap = 30 * time.Microsecond
)

// Plan is the schedule of one wait.
type Plan struct {
	Window
	// Frugal saves CPU at the cost of latency: no polling, and no punctual looks.
	Frugal bool
	// Alarmed means that an interrupt will report the end, a little late.
	Alarmed bool
}

// Look is when to query the work next, counted from the start of the wait.
type Look struct {
	At time.Duration
	// Punctual asks the sleeper to wake early rather than late.
	Punctual bool
}

// Next returns the look that follows one which found the work unfinished.
func (p Plan) Next(elapsed time.Duration) Look {
	gap := p.gap(max(elapsed, p.From))
	if p.Alarmed && (p.Frugal || gap >= shortestBackstop) {
		return Look{At: Never}
	}
	if elapsed >= p.From {
		return Look{At: elapsed + gap}
	}
	backstop := min(max(elapsed/2, shortestBackstop), longestBackstop)
	if p.Alarmed || p.From-elapsed <= backstop+backstop/2 {
		return Look{At: p.From, Punctual: !p.Frugal && gap < shortestBackstop/2}
	}
	return Look{At: elapsed + backstop}
}

// gap spaces the looks from the start of the window on: as close as the window
// is narrow, and wider again as the work runs over.
func (p Plan) gap(elapsed time.Duration) time.Duration {
	gap := max((p.To-p.From)/looksPerWindow, (elapsed-p.To)/2)
	if p.Frugal {
		gap = max(gap, shortestNap/2+min(elapsed/3, frugalGap+elapsed/16, shortestBackstop))
	}
	// However little is known, lateness stays small beside the wait so far.
	return min(gap, 50*time.Microsecond+elapsed/8, longestGap)
}

// Shared is Next for one of many waiters that share a sleeper. It moves the look
// onto a grid, so that one wake-up serves many; the steps double, so
// that coarse and fine grids coincide. start and the result are on their clock.
func (p Plan) Shared(start, elapsed time.Duration, waiters int) time.Duration {
	// Each waiter adds to the step about what it costs to serve it.
	const stepPerWaiter, finestStep = 4 * time.Microsecond, 25 * time.Microsecond
	crowding := time.Duration(waiters) * stepPerWaiter
	at := min(p.Next(elapsed).At, elapsed+longestBackstop)
	if at < p.From { // backstop looks add up, so in a large crowd they are fewer
		at = min(max(at, elapsed+min(8*crowding, longestGap)), p.From)
	}
	step := max(min(crowding, at/8), finestStep)
	if at != p.From {
		step = max(step, at-elapsed)
	}
	step = finestStep << (bits.Len64(uint64(step/finestStep)) - 1)
	return max((start + at).Round(step), (start + elapsed + step).Truncate(step))
}

// WantsAlarm reports whether the wait is long enough for an interrupt to pay.
func (p Plan) WantsAlarm(elapsed time.Duration) bool {
	return !p.Alarmed && max(p.To, elapsed) >= alarmWorthwhile
}

// Overdue reports whether the work has run so far past its window that others
// may be keeping the stream busy.
func (p Plan) Overdue(elapsed time.Duration) bool { return elapsed > 2*p.To+4*longestGap }
