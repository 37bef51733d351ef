// Package predict decides when a waiter should next look at its work. It is
// pure: every time is an argument, so it is tested on traces without sleeping.
package predict

import (
	"slices"
	"time"
)

// Span is what one wait revealed, counted from its start: the work was still
// running at Busy and had ended by Done. Keeping both ends stops a waiter's own
// oversleeping from passing for slow work.
type Span struct{ Busy, Done time.Duration }

// Window is when the work is expected to end, counted from the start of the
// wait. The zero value means that nothing is known.
type Window struct {
	From, To time.Duration
	// Steady means that the work varies little, and is not remembered to have ended much sooner.
	Steady bool
}

const (
	longestCycle = 8 // waits in a repeating pattern
	samples      = 8 // past waits behind a prediction
	remembered   = longestCycle * samples
)

// History is the recent waits on one stream or event.
type History struct {
	spans [remembered]Span
	count uint64
}

// Observe adds a finished wait.
func (h *History) Observe(span Span) {
	h.spans[h.count%remembered] = span
	h.count++
}

// Len returns how many waits are remembered.
func (h *History) Len() int { return int(min(h.count, remembered)) }

// ago returns the nth latest span, from 1 to Len.
func (h *History) ago(n int) Span { return h.spans[(h.count-uint64(n))%remembered] }

// Expect predicts the next wait from the last few at the same point of the cycle.
func (h *History) Expect() Window {
	cycle := h.cycle()
	n := min(h.Len()/cycle, samples)
	if n == 0 {
		return Window{}
	}
	var busy, done [samples]time.Duration
	for i := range n {
		span := h.ago((i + 1) * cycle)
		busy[i], done[i] = span.Busy, span.Done
	}
	slices.Sort(busy[:n])
	slices.Sort(done[:n])

	// Some work had ended by early, and some still ran at late. For varying work
	// that is its spread. For steady work seen through coarse looks the two cross
	// over, and close in on the true end like a bisection.
	outliers := min(n/4, 1)
	early, late := done[outliers], busy[n-1-outliers]
	from, to := min(early, late), max(early, late)

	// The padding covers the tails that so few samples miss, and lets the window
	// follow work that drifts.
	padding := (to-from)/2 + to/4096 + 2*time.Microsecond
	from, to = max(from-padding, 0), to+padding
	short := to - to/4
	return Window{From: from, To: to, Steady: n == samples && done[0] >= short && !h.fellBelow(short, cycle)}
}

// fellBelow reports whether a wait shorter than length came after a longer one, at
// the cycle's next point. Work that has only grown has never ended early.
func (h *History) fellBelow(length time.Duration, cycle int) bool {
	laterWasShort := false
	for n := cycle; n <= h.Len(); n += cycle {
		if h.ago(n).Done < length {
			laterWasShort = true
		} else if laterWasShort {
			return true
		}
	}
	return false
}

// cycle finds the length of a repeating pattern, or returns 1.
func (h *History) cycle() int {
	const repeatsNeeded = 3
	best, bestMismatch := 1, h.mismatch(1)
	for cycle := 2; bestMismatch > 0 && cycle <= longestCycle && repeatsNeeded*cycle <= h.Len(); cycle++ {
		// A longer cycle must fit far better, or chance would find one in noise.
		if mismatch := h.mismatch(cycle); mismatch < bestMismatch/3 {
			best, bestMismatch = cycle, mismatch
		}
	}
	return best
}

// mismatch is the mean relative difference between waits that are lag apart.
func (h *History) mismatch(lag int) float64 {
	pairs := min(h.Len()-lag, 2*longestCycle)
	var sum float64
	for i := 1; i <= pairs; i++ {
		a, b := h.ago(i), h.ago(i+lag)
		if apart := max(a.Busy-b.Done, b.Busy-a.Done); apart > 0 {
			sum += float64(apart) / float64(max(a.Done, b.Done))
		}
	}
	return sum / float64(max(pairs, 1))
}
