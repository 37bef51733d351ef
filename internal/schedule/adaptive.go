package schedule

import "time"

// A sleep costs a program speed in two ways: it may outlast the work, and it lets the core go
// cold, which slows the host's code after the wait. Style Adaptive limits both to about 1% of the
// time waited, and polls where it cannot. The shim has the same rules for the driver's waits, in
// native/waiting/schedule.c, except that it takes a cold core to cost maxColdCost always.

const (
	// In a wait shorter than minWait, even a punctual wake-up costs more than 1%. After any sleep,
	// the host's code also runs about a tenth slower, for its first slowStart. To pay for that, the
	// wait must be longer still, by slowStartFactor times as much of it as the host has to do.
	minWait         = 200 * time.Microsecond
	slowStart       = 25 * time.Microsecond
	slowStartFactor = 10

	// ShortWait is the longest that may be too short for any sleep.
	ShortWait = minWait + slowStartFactor*slowStart

	// A step during which the work ends outlasts it by half its length on average. So a step of
	// this fraction of the time waited costs 0.8%, which leaves a little for waking up.
	allowanceDivisor = 64

	// A long sleep lets the core go cold. That costs between minColdCost and maxColdCost, and never more than all
	// the host's work up to its next sleep. The estimate follows that work up at once, and down by a fraction a wait.
	minColdCost     = 50 * time.Microsecond
	maxColdCost     = 500 * time.Microsecond
	coldSinkDivisor = 4

	// A wait must be coldCostFactor times as long as that cost to pay for it. Shorter waits sleep
	// for warmSleep at most, or for hotSleep if the waiter is awake for over a tenth of its time.
	coldCostFactor = 100
	warmSleep      = 150 * time.Microsecond
	hotSleep       = 50 * time.Microsecond
	hostDivisor    = 10

	// Wrong predictions may cost one part in creditDivisor of the time waited. maxCredit covers a
	// few of them in short waits, so that one alone changes nothing.
	creditDivisor = 200
	maxCredit     = 3 * warmSleep
)

// Pace is what a stream's earlier waits show of the program that makes them. In a [Wait] its times
// count from that wait's mark, and in the zero value the program has only just woken.
type Pace struct {
	lastEnded  time.Duration // when the last wait did
	awakeSince time.Duration // when the last one that slept ended
	coldCost   time.Duration // as that one estimated it

	// Sleeping up to a predicted end takes it on trust that the work will not end earlier. credit grows
	// with the time waited, and falls by the lateness when that was wrong. Below 0, nothing is trusted.
	credit time.Duration
}

// UnknownPace is the pace for a stream's first wait. It assumes a host with much to do.
var UnknownPace = Pace{lastEnded: -time.Second, awakeSince: -time.Second}

// Later returns the pace with its times counted from a moment that is so much later.
func (p Pace) Later(by time.Duration) Pace {
	p.lastEnded, p.awakeSince = p.lastEnded-by, p.awakeSince-by
	return p
}

func (p Pace) doubts() bool { return p.credit < 0 }

// PaceAfter returns the pace for the next wait, once this one's work has been found finished.
func (w *Wait) PaceAfter(done time.Duration) Pace {
	pace := w.Pace
	if !w.queried { // it did not have to wait, and so was a part of the host's work
		return pace
	}
	lastGap := done - w.lastBusyAt
	pace.lastEnded = done
	if w.slept || lastGap >= minSleep {
		pace.awakeSince, pace.coldCost = done, w.coldCost()
	}
	pace.credit = min(pace.credit+w.waitedBy(done)/creditDivisor, maxCredit)
	if w.Style == Adaptive && !w.Pace.doubts() && done < w.Window.From {
		pace.credit -= lastGap
	}
	return pace
}

// waitedBy returns how long the wait will have lasted at some time. The host's work before it is
// no part of that, since the program may as well have been idle, with a request yet to come.
func (w *Wait) waitedBy(at time.Duration) time.Duration { return at - w.began }

// MinLength returns how long the wait will last at least, by the time so far and the prediction.
func (w *Wait) MinLength(now time.Duration) time.Duration {
	if !w.queried {
		return max(w.Window.From-now, 0)
	}
	return w.waitedBy(max(now, w.Window.From))
}

// tooShortToSleep takes the host's work after this wait to be like that before it.
func (w *Wait) tooShortToSleep(now time.Duration) bool {
	hostWork := min(max(w.began-w.Pace.lastEnded, 0), slowStart)
	return w.waitedBy(max(now, w.Window.To)) < minWait+slowStartFactor*hostWork
}

// mayEnd reports whether the prediction lets the work end at any moment. A window that is wider
// than the wait before it says too little about that.
func (w *Wait) mayEnd() bool {
	return w.lastBusyAt >= w.Window.From || w.Window.To-w.Window.From > w.waitedBy(w.Window.From)
}

// allowance is the longest step during which the work may end.
func (w *Wait) allowance(now time.Duration) time.Duration { return w.waitedBy(now) / allowanceDivisor }

// awake returns the time from the end of the last wait that slept to the start of this one.
func (w *Wait) awake() time.Duration { return w.began - w.Pace.awakeSince }

// coldCost estimates what a cold core would cost the host's work after this wait.
func (w *Wait) coldCost() time.Duration {
	earlier := w.Pace.coldCost - w.Pace.coldCost/coldSinkDivisor
	return min(max(w.awake(), earlier, minColdCost), maxColdCost)
}

// KeepWarm shortens a step that would let the core go cold. It is for a waiter that sleeps on its
// own thread, since the core of any other is not the one that the program goes on with.
func (w *Wait) KeepWarm(now time.Duration, step Step) Step {
	earliestEnd, longest := max(now, w.Window.From), warmSleep
	if w.Style != Adaptive || w.waitedBy(earliestEnd) >= coldCostFactor*w.coldCost() {
		return step
	}
	if w.awake() > (earliestEnd-w.Pace.awakeSince)/hostDivisor {
		longest = hotSleep
	}
	switch {
	case step.Sleep <= longest:
		return step
	case step.untilNextQuery > 2*longest:
		return Step{longest, longest}
	default: // halve it, so that what is left is still worth a sleep
		return Step{step.Sleep / 2, step.Sleep / 2}
	}
}
