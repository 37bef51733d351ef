package schedule

import "time"

// A sleep costs a program speed in two ways: it may outlast the work, and it lets the core go
// cold, which slows the host's code after the wait. Style SpeedFirst limits both.
const (
	// In a round shorter than minRound, even a punctual wake-up costs more than 1%.
	minRound = 200 * time.Microsecond

	// A sleep during which the work ends outlasts it by half its length on average. So 2% of
	// the round so far costs 1%.
	allowanceDivisor = 50

	// A cold core costs up to about half a millisecond, which is 1% of maxWarmRound. Shorter rounds
	// sleep for maxPart at most, or for maxShortPart if the host's work is over a tenth of their time.
	maxWarmRound = 50 * time.Millisecond
	maxShortPart = 50 * time.Microsecond
	hostDivisor  = 10
)

// speedFirst shortens the step that style Adaptive would take.
func (w *Wait) speedFirst(now time.Duration, step Step, lateness *Lateness) Step {
	if max(now, w.Window.To)-w.RoundBegan < minRound {
		return Step{}
	}
	if allowance := (now - w.RoundBegan) / allowanceDivisor; w.mayEnd() && step.gap > allowance {
		step = lateness.toward(allowance, true)
	}
	longest := w.longestSleep(now)
	switch {
	case step.Sleep <= longest:
		return step
	case step.gap > 2*longest:
		return Step{longest, longest}
	default: // so that what is left is still worth a sleep
		return Step{step.Sleep / 2, step.Sleep / 2}
	}
}

// mayEnd reports whether the work could end at any moment. A window that is wider than the
// round before it says too little about that.
func (w *Wait) mayEnd() bool {
	return w.busy >= w.Window.From || w.Window.To-w.Window.From > w.Window.From-w.RoundBegan
}

func (w *Wait) longestSleep(now time.Duration) time.Duration {
	earliestEnd := max(now, w.Window.From)
	switch {
	case earliestEnd-w.RoundBegan >= maxWarmRound:
		return maxGuardGap
	case w.began-w.AwakeSince > (earliestEnd-w.AwakeSince)/hostDivisor:
		return maxShortPart
	default:
		return maxPart
	}
}
