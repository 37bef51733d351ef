package predict

import (
	"math/bits"
	"time"
)

// LongestNap is the most time between looks without an alarm, and so the longest
// that a cancellation goes unnoticed.
const LongestNap = 3 * time.Millisecond

const (
	// Before the window, looks only catch a wrong prediction. They start about as
	// far apart as the driver's blocking wait is late, and thin out as the
	// prediction holds.
	shortestBackstop = 250 * time.Microsecond
	longestBackstop  = 2 * time.Millisecond

	// steadyLooks is how many looks lead up to the window of steady work. They
	// have yet to catch anything, and each costs a wake-up on a cold core.
	steadyLooks = 4

	// alarmedBackstop catches a fault, after which no alarm rings.
	alarmedBackstop = 100 * time.Millisecond

	// longestGap spaces the looks at work that may end at any moment.
	longestGap = time.Millisecond

	// looksPerWindow trades CPU for lateness when the work varies.
	looksPerWindow = 12

	// These are the lengths of wait at which the looks before the window come to
	// cost more than one interrupt.
	alarmWorthwhile       = 4 * longestBackstop
	steadyAlarmWorthwhile = 6 * LongestNap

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
	due := max(elapsed, p.From)
	gap := p.gap(due)
	if p.Alarmed && gap >= shortestBackstop {
		return Look{At: elapsed + alarmedBackstop}
	}
	if p.Frugal {
		gap = max(gap, shortestNap/2+min(due/3, frugalGap+due/16, shortestBackstop))
	}
	if elapsed >= p.From {
		return Look{At: elapsed + gap}
	}
	if at := p.backstop(elapsed); at < p.From {
		return Look{At: at}
	}
	return Look{At: p.From, Punctual: !p.Frugal && gap < shortestBackstop/2}
}

// backstop is the next look before the window, or the window's start.
func (p Plan) backstop(elapsed time.Duration) time.Duration {
	gap := min(max(elapsed/2, shortestBackstop), longestBackstop)
	if p.Alarmed {
		gap = alarmedBackstop
	} else if p.Steady {
		gap = min(max(gap, p.From/steadyLooks), LongestNap)
	}
	// One that fell just short of the window could oversleep into it.
	switch remaining := p.From - elapsed; {
	case remaining > gap+gap/2:
		return elapsed + gap
	case remaining > LongestNap && !p.Alarmed:
		return elapsed + remaining/2
	default:
		return p.From
	}
}

// gap spaces the looks from the start of the window on: as close as the window
// is narrow, and wider again as the work runs over.
func (p Plan) gap(elapsed time.Duration) time.Duration {
	gap := max((p.To-p.From)/looksPerWindow, (elapsed-p.To)/2)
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
		at = min(max(at, elapsed+min(8*crowding, longestBackstop)), p.From)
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
	switch {
	case p.Alarmed:
		return false
	case p.Steady && elapsed <= p.To+p.To/4:
		return p.To >= steadyAlarmWorthwhile
	default:
		return max(p.To, elapsed) >= alarmWorthwhile
	}
}
