package schedule

import (
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// minSleep is about what two context switches cost.
	minSleep = 10 * time.Microsecond
	// maxPoll is the longest gap between queries that is polled through, however
	// unpunctual the host.
	maxPoll = 100 * time.Microsecond

	// An estimate closes these fractions of the way to what was seen. It rises fast
	// and sinks slowly, so it sits near the top of the spread.
	riseDivisor, sinkDivisor = 2, 16
	// forgetDivisor wears down an estimate that keeps us from sleeping, which would
	// otherwise never be put to the test again. It applies at each poll.
	forgetDivisor = 2048
	// maxGuardCut is the largest fraction of a guard gap that is given up to lateness.
	maxGuardCut = 4
)

// Lateness learns how late one kind of sleep ends, for each power of two of its
// length: long sleeps let the core go cold, and end later than short ones.
// It is safe for concurrent use; a lost update does no harm.
type Lateness struct{ byLength [64]atomic.Int64 }

func (l *Lateness) estimate(gap time.Duration) *atomic.Int64 {
	return &l.byLength[bits.Len64(uint64(max(gap, 0)))]
}

// toward returns the step to a query that is gap away. A punctual one is
// approached in ever shorter sleeps, and then by polling.
func (l *Lateness) toward(gap time.Duration, punctual bool) Step {
	if gap < minSleep {
		return Step{}
	}
	estimate := l.estimate(gap)
	late := time.Duration(estimate.Load())
	sleep := gap
	if punctual {
		sleep -= min(2*late, max(gap/2, maxPoll))
	}
	if gap <= maxPoll+minSleep && sleep < max(2*late, minSleep) {
		estimate.Store(int64(late - late/forgetDivisor))
		return Step{}
	}
	return Step{sleep, gap}
}

// within returns a step that ends by the time gap has passed, oversleeping included.
func (l *Lateness) within(gap time.Duration) Step {
	gap = max(gap, 0)
	return Step{gap - min(time.Duration(l.estimate(gap).Load()), gap/maxGuardCut), gap}
}

// Observe records how late a step's sleep ended.
func (l *Lateness) Observe(step Step, late time.Duration) {
	estimate := l.estimate(step.untilNextQuery)
	value := time.Duration(estimate.Load())
	if late = min(late, step.untilNextQuery); late > value {
		value += (late - value) / riseDivisor
	} else {
		value -= (value - max(late, 0)) / sinkDivisor
	}
	estimate.Store(int64(value))
}
