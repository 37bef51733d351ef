package counters

import (
	"math"
	"time"
)

// Waits is the totals of some waits.
type Waits struct {
	Count           int64
	Asleep, Polling time.Duration
}

// Totals is what all the threads of a process have counted. No figure in it is negative,
// and one that would overflow stays at its largest value.
type Totals struct {
	ByKind [Kinds]Waits
	// Queries is the program's own calls of cuStreamQuery and cuEventQuery that found work unfinished.
	Queries int64
	// InDriver is the time in waits that the mode leaves to the driver, which may spin or sleep.
	InDriver time.Duration
}

// Totals adds up the slots. now is the time on CLOCK_MONOTONIC, for the driver's waits
// that have not ended yet.
func (p *Page) Totals(now time.Duration) (t Totals) {
	for i := range p.Slots {
		slot := &p.Slots[i]
		for kind := range Kinds {
			t.ByKind[kind] = t.ByKind[kind].plus(Waits{
				Count:   int64(slot.Waits[kind].Load()),
				Asleep:  time.Duration(slot.Asleep[kind].Load()),
				Polling: time.Duration(slot.Polling[kind].Load()),
			})
		}
		t.Queries = add(t.Queries, int64(slot.Queries.Load()))
		t.InDriver = add(t.InDriver, time.Duration(slot.InDriver.Load()))
		if since := time.Duration(slot.InDriverSince.Load()); since > 0 {
			t.InDriver = add(t.InDriver, now-since)
		}
	}
	return t
}

// add returns a total with an amount added, unless the amount is negative, which only junk is.
func add[T ~int64](total, amount T) T { return total + min(max(amount, 0), math.MaxInt64-total) }

func (w Waits) plus(other Waits) Waits {
	return Waits{add(w.Count, other.Count), add(w.Asleep, other.Asleep), add(w.Polling, other.Polling)}
}

// All returns the waits of all kinds together.
func (t Totals) All() (all Waits) {
	for _, waits := range t.ByKind {
		all = all.plus(waits)
	}
	return all
}

// Plus returns the totals of two processes together.
func (t Totals) Plus(other Totals) Totals {
	for kind := range Kinds {
		t.ByKind[kind] = t.ByKind[kind].plus(other.ByKind[kind])
	}
	t.Queries, t.InDriver = add(t.Queries, other.Queries), add(t.InDriver, other.InDriver)
	return t
}

// Activity is what a process did over some time. Its times are in cores: a thread that
// slept in waits throughout adds 1 to Asleep.
type Activity struct {
	CPU, Asleep, Polling, InDriver   float64
	WaitsPerSecond, QueriesPerSecond float64
}

// Since returns the activity between earlier totals and these, given the wall time and the
// CPU time that lie between them.
func (t Totals) Since(earlier Totals, wall, cpu time.Duration) Activity {
	perSecond := func(amount float64) float64 { return max(amount, 0) / max(wall, 1).Seconds() }
	now, then := t.All(), earlier.All()
	return Activity{
		CPU:              perSecond(cpu.Seconds()),
		Asleep:           perSecond((now.Asleep - then.Asleep).Seconds()),
		Polling:          perSecond((now.Polling - then.Polling).Seconds()),
		InDriver:         perSecond((t.InDriver - earlier.InDriver).Seconds()),
		WaitsPerSecond:   perSecond(float64(now.Count - then.Count)),
		QueriesPerSecond: perSecond(float64(t.Queries - earlier.Queries)),
	}
}
