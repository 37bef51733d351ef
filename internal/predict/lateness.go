package predict

import (
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// shortestNap is about what two context switches cost.
	shortestNap = 10 * time.Microsecond
	// longestPoll is the longest gap between looks that is polled through, however
	// unpunctual the host.
	longestPoll = 100 * time.Microsecond
)

// Lateness learns how late this host's sleeps end, for each power of two of
// their length: long sleeps let the core go cold, and end later than short ones.
// It is safe for concurrent use; a lost update does no harm.
type Lateness struct{ byLength [64]atomic.Int64 }

func (l *Lateness) slot(remaining time.Duration) *atomic.Int64 {
	return &l.byLength[bits.Len64(uint64(max(remaining, 0)))]
}

// Nap returns how long to sleep when the next look is remaining away, or 0 to
// poll instead. A punctual look is approached in ever shorter naps.
func (l *Lateness) Nap(remaining time.Duration, punctual bool) time.Duration {
	if remaining < shortestNap {
		return 0
	}
	slot := l.slot(remaining)
	late := time.Duration(slot.Load())
	nap := remaining
	if punctual {
		nap -= min(2*late, max(remaining/2, longestPoll))
	}
	if remaining <= longestPoll+shortestNap && nap < max(2*late, shortestNap) {
		slot.Store(int64(late - late/64)) // so that a bad spell is not believed for ever
		return 0
	}
	return nap
}

// Observe records how late a nap ended that Nap had chosen for remaining. The
// estimate rises fast and sinks slowly, so it sits near the top of the spread.
func (l *Lateness) Observe(remaining, late time.Duration) {
	slot := l.slot(remaining)
	estimate := time.Duration(slot.Load())
	if late = min(late, remaining); late > estimate {
		estimate += (late - estimate) / 2
	} else {
		estimate -= (estimate - max(late, 0)) / 16
	}
	slot.Store(int64(estimate))
}
