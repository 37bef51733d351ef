package tally

// This file turns two readings of a process's running totals into what it did in between.

import (
	"cmp"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// reading is a process's running totals at one moment.
type reading struct {
	at      time.Time
	cpu     time.Duration
	threads int
	totals  counters.Totals
	// asleep is the time that the thread of each slot has slept. It is nil without a page.
	asleep *[len(counters.Page{}.Slots)]time.Duration
	// byThread is nil unless hot threads are to be named.
	byThread map[live.PID]procfs.Stat
	// err is set if the process has ended. Its page has been read all the same.
	err error
}

func read(p *finder.Process, clock procfs.Clock) reading {
	s, err := p.Stat()
	r := reading{at: clock.Now(), cpu: s.CPU, threads: s.Threads, err: err}
	if p.Page != nil {
		r.totals, r.asleep = p.Page.TotalsNow(), new([len(p.Page.Slots)]time.Duration)
		for i := range p.Page.Slots {
			for kind := range counters.Kinds {
				r.asleep[i] += time.Duration(p.Page.Slots[i].Asleep[kind].Load())
			}
		}
	}
	return r
}

// saved returns the cores that a process would have kept spinning between two readings. Untouched, a thread
// spins on one core at most. Its slot can show more, since a sleep is counted when it ends, and so can junk.
func saved(limits *finder.Limits, first, second reading) float64 {
	if second.asleep == nil {
		return 0
	}
	wall := max(second.at.Sub(first.at), 1)
	var cores float64
	for slot, asleep := range second.asleep {
		if first.asleep != nil {
			asleep -= first.asleep[slot]
		}
		cores += min(max(asleep, 0), wall).Seconds() / wall.Seconds()
	}
	return rounded(min(cores, float64(max(first.threads, second.threads)), limits.MaxCPU()))
}

// describe says what a process did between two readings. It leaves the page out unless that is the process's own.
func describe(p *finder.Process, owner live.Owner, first, second reading) live.Process {
	if !p.OwnsPage() {
		first.totals, second.totals, second.asleep = counters.Totals{}, counters.Totals{}, nil
	}
	d := live.Process{
		PID: p.PID, Owner: owner, Rank: p.Rank, Command: p.Words, Cause: p.CauseSentence(),
		CPUTime: second.cpu, Saved: saved(&p.Limits, first, second),
	}
	d.Activity = second.totals.Since(first.totals, second.at.Sub(first.at), second.cpu-first.cpu)
	d.State = cmp.Or(p.State, d.Activity.State())
	if p.OwnsPage() {
		d.Totals, d.Devices, d.Queries = &second.totals, p.Page.UsedDevices(), p.Page.QueriesInForce()
		d.Waiting = min(p.Page.Waiting(), p.Age())
		if p.Page.FlagOnly() {
			d.State = counters.FlagOnly
		}
	}
	// Only where the shim sees the waits can it be said what lies outside them. A loop of queries counts as a wait.
	waitsAreSeen := p.State == "" && d.State != counters.FlagOnly
	if waitsAreSeen && d.State != counters.Polling && d.Activity.HotOutsideWaits() {
		d.Hot = hotThreads(p, first, second)
	}
	return d
}
