package schedule

import "time"

// Span is what one wait revealed, counted from the mark: the work was still
// running at Busy and had ended by Done. Keeping both ends stops a waiter's own
// oversleeping from passing for slow work.
type Span struct{ Busy, Done time.Duration }

// Window is when the work is expected to end, counted from the mark. The zero
// value means that nothing is known.
type Window struct{ From, To time.Duration }

const (
	maxCycle   = 8 // waits in a repeating pattern
	samples    = 8 // past waits behind one prediction
	maxHistory = maxCycle * samples

	// maxLength is the longest work that is told apart. It keeps the arithmetic
	// from overflowing.
	maxLength = 24 * time.Hour

	// A window is padded by half its width, for the tails that so few samples miss.
	// These add to that, so that it can follow work that drifts.
	driftDivisor = 4096
	minPadding   = 2 * time.Microsecond

	// A cycle is believed once it has come round this often.
	minRepeats = 3
	// A longer cycle must fit this many times better, or chance would find one in noise.
	cycleAdvantage = 3
	// mismatchScale is the mismatch of two waits that have nothing in common.
	mismatchScale = 1 << 16
)

// History is the recent waits for one kind of work.
type History struct {
	spans [maxHistory]Span
	sizes [maxHistory]Size
	count uint64
}

// Observe adds a finished wait. Only ExpectSize reads its size.
func (h *History) Observe(span Span, size Size) {
	h.spans[h.count%maxHistory] = Span{min(span.Busy, maxLength), min(span.Done, maxLength)}
	h.sizes[h.count%maxHistory] = size
	h.count++
}

func (h *History) len() int { return int(min(h.count, maxHistory)) }

// ago returns the index of the nth latest wait, from 1 to len.
func (h *History) ago(n int) int { return int((h.count - uint64(n)) % maxHistory) }

// Expect predicts the next wait from the last few at the same point of the cycle.
func (h *History) Expect() Window {
	cycle := h.cycle()
	var similar [samples]Span
	n := min(h.len()/cycle, samples)
	for i := range n {
		similar[i] = h.spans[h.ago((i+1)*cycle)]
	}
	return windowOf(similar[:n])
}

// windowOf leaves out one span at each end, once it has enough.
func windowOf(spans []Span) Window {
	n := len(spans)
	if n == 0 {
		return Window{}
	}
	// These are the two earliest ends, and the two latest times at which work was still running.
	done, busy := [2]time.Duration{maxLength, maxLength}, [2]time.Duration{}
	for _, span := range spans {
		done = [2]time.Duration{min(done[0], span.Done), min(done[1], max(done[0], span.Done))}
		busy = [2]time.Duration{max(busy[0], span.Busy), max(busy[1], min(busy[0], span.Busy))}
	}

	// Some work had ended by early, and some still ran at late. For varying work
	// that is its spread. For steady work seen through sparse queries the two cross
	// over, and close in on the true end like a bisection.
	outliers := 0
	if n >= samples/2 {
		outliers = 1
	}
	early, late := done[outliers], busy[outliers]
	from, to := min(early, late), max(early, late)
	padding := (to-from)/2 + to/driftDivisor + minPadding
	return Window{From: max(from-padding, 0), To: to + padding}
}

// cycle finds the length of a repeating pattern, or returns 1.
func (h *History) cycle() int {
	best, bestMismatch := 1, h.mismatch(1)
	for cycle := 2; bestMismatch > 0 && cycle <= maxCycle && minRepeats*cycle <= h.len(); cycle++ {
		if mismatch := h.mismatch(cycle); mismatch < bestMismatch/cycleAdvantage {
			best, bestMismatch = cycle, mismatch
		}
	}
	return best
}

// mismatch is the mean relative difference between waits that are lag apart.
func (h *History) mismatch(lag int) int64 {
	pairs := min(h.len()-lag, 2*maxCycle)
	var sum int64
	for i := 1; i <= pairs; i++ {
		a, b := h.spans[h.ago(i)], h.spans[h.ago(i+lag)]
		if apart := max(a.Busy-b.Done, b.Busy-a.Done); apart > 0 {
			sum += int64(apart * mismatchScale / max(a.Done, b.Done))
		}
	}
	return sum / int64(max(pairs, 1))
}
