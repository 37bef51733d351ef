package wait

import (
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
)

// firstPoll is how long a wait polls before anything else, if recent ones for its target have
// ended so soon. Predicting and choosing how to sleep would take a good part of that.
const firstPoll = 25 * time.Microsecond

// forgetAfter is how many slow waits it takes for a target's quick ones to count as over.
const forgetAfter = 8

// recentWaits says whether a target's latest waits were quick, which is to end within firstPoll. It is
// only a hint, so two waits may overwrite each other's notes. The zero value suits a new target.
type recentWaits struct {
	pollsLeft  atomic.Int32 // slow waits that may still begin with a poll
	slowInARow atomic.Int32 // up to forgetAfter
}

// recentByTarget is a table of recentWaits that needs no lock. It has a fixed size, so targets may share an entry.
type recentByTarget [1 << recentBits]recentWaits

// recentBits gives several times as many entries as a busy program has streams.
const recentBits = 8

func (all *recentByTarget) of(t Target) *recentWaits {
	const goldenRatio = 0x9e3779b97f4a7c15 // which spreads handles that differ in few bits
	return &all[(uint64(t.stream)+uint64(t.event)+uint64(t.kind))*goldenRatio>>(64-recentBits)]
}

func (r *recentWaits) allWereSlow() bool { return r.slowInARow.Load() >= forgetAfter }

// pollTime returns firstPoll or 0.
func (r *recentWaits) pollTime(style schedule.Style) time.Duration {
	if r.pollsLeft.Load() == 0 || style == schedule.Block {
		return 0
	}
	return firstPoll
}

// noteQuick records a wait that ended within firstPoll. polled is false if its stream was idle already.
func (r *recentWaits) noteQuick(polled bool) {
	storeIfChanged(&r.slowInARow, 0)
	if polled {
		storeIfChanged(&r.pollsLeft, forgetAfter)
	}
}

func (r *recentWaits) noteSlow() {
	storeIfChanged(&r.slowInARow, min(r.slowInARow.Load()+1, forgetAfter))
	storeIfChanged(&r.pollsLeft, max(r.pollsLeft.Load()-1, 0))
}

// storeIfChanged leaves an equal value alone, since an atomic store costs far more than a load.
func storeIfChanged(counter *atomic.Int32, value int32) {
	if counter.Load() != value {
		counter.Store(value)
	}
}
