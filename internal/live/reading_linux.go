package live

// This file turns two readings of a job's running totals into what it did in between.

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// reading is a job's running totals at one moment.
type reading struct {
	at      time.Time
	cpu     time.Duration
	threads int
	totals  counters.Totals
	// asleep is the time that the thread of each slot has slept. It is nil without a page.
	asleep *[len(counters.Page{}.Slots)]time.Duration
	// byThread is nil unless hot threads are to be named.
	byThread map[PID]stat
}

// read fails if the job has ended, but still reads its page.
func (j *job) read() (reading, error) {
	s, err := j.currentStat()
	r := reading{at: time.Now(), cpu: s.cpu, threads: s.threads}
	if j.page != nil {
		r.totals, r.asleep = j.page.totals(), new([len(j.page.Slots)]time.Duration)
		for i := range j.page.Slots {
			for kind := range counters.Kinds {
				r.asleep[i] += time.Duration(j.page.Slots[i].Asleep[kind].Load())
			}
		}
	}
	return r, err
}

func (j *job) readThreads() map[PID]stat {
	stats := map[PID]stat{}
	for _, thread := range j.pid.threads() {
		text, _ := j.pid.read(fmt.Sprintf("task/%d/stat", thread), maxStat) // it may have ended
		if s, err := parseStat(text); err == nil {
			stats[thread] = s
		}
	}
	return stats
}

// saved returns the cores that the job would have kept spinning between two readings. Untouched, a thread
// spins on one core at most. Its slot can show more, since a sleep is counted when it ends, and so can junk.
func (p *profile) saved(first, second reading) float64 {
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
	return rounded(min(cores, float64(max(first.threads, second.threads)), p.limits.most()))
}

// describe leaves the page out unless it is the process's own.
func (p *profile) describe(owner Owner, first, second reading) Process {
	ownsPage := p.ownsPage()
	if !ownsPage {
		first.totals, second.totals, second.asleep = counters.Totals{}, counters.Totals{}, nil
	}
	d := Process{PID: p.pid, Owner: owner, Rank: p.rank, Command: p.command, CPUTime: second.cpu, Saved: p.saved(first, second)}
	d.Activity = second.totals.Since(first.totals, second.at.Sub(first.at), second.cpu-first.cpu)
	d.State = cmp.Or(p.state, d.Activity.State())
	if ownsPage {
		d.Totals, d.Devices, d.Queries = &second.totals, p.page.UsedDevices(), p.page.QueriesInForce()
		d.Waiting = min(p.page.OldestWait(p.page.now()), p.stat.age())
		if p.page.FlagOnly() {
			d.State = counters.FlagOnly
		}
	}
	if p.cause != nil {
		d.Advice = p.causeSentence()
	} else {
		d.Advice = advice(&d)
	}
	// Only where the shim sees the waits can it be said what lies outside them. A loop of queries is a wait of a kind.
	if p.state == "" && d.State != counters.FlagOnly && d.State != counters.Polling && d.Activity.HotOutsideWaits() {
		d.Hot = p.hot(first, second)
	}
	return d
}

func (j *job) causeSentence() string {
	cause := j.cause.Error()
	if isRefusal(j.cause) {
		cause = "you may not look further into it; " + ownRights().cure()
	}
	switch {
	case errors.Is(j.cause, errDisabled):
		return cause + "."
	case j.hasShim():
		return "It runs under the shim, but " + cause + "."
	default:
		return "It has no shim, and " + cause + "."
	}
}
