package livetrial

// This file turns pairs of periods into a speed and its bounds.

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cudactx/cudactx/internal/live/switcher"
)

// The two ways of waiting, as indexes of a pair's periods.
const (
	sleeping = iota
	spinning
)

// minPairs is the fewest pairs that can give 95% bounds: five would all fall on one side one time in sixteen.
const minPairs = 6

// period is what the job did in one period of sleeping or of spinning.
type period struct {
	time, cpu time.Duration
	queries   int64
	threads   map[switcher.ThreadID]switcher.ThreadProgress // those that did anything
}

// pair is two periods that followed each other.
type pair struct {
	periods [2]period
	// onJobsCore says that the trial was on a core of the job's.
	onJobsCore bool
}

// speed is a job's speed as a share of its speed under spin. The true one lies between low and high in 95% of trials.
type speed struct{ estimate, low, high float64 }

// speedOf returns the speed of the slowest thread that matters, or false if the pairs do not bound it.
func speedOf(pairs []pair) (slowest speed, bounded bool) {
	if len(pairs) < minPairs {
		return speed{}, false
	}
	slowest = speed{math.Inf(1), math.Inf(1), math.Inf(1)}
	groups := threadsThatMatter(pairs)
	for _, threads := range groups {
		// Any one thread's upper bound can show a loss, so they share the chance of a miss on that side.
		const miss = 0.025
		s := bound(blocksOf(pairs, threads), miss, miss/float64(len(groups)))
		slowest = speed{min(slowest.estimate, s.estimate), min(slowest.low, s.low), min(slowest.high, s.high)}
	}
	return slowest, slowest.high < math.Inf(1) && slowest.estimate < math.Inf(1) // which is false for NaN too
}

// threadsThatMatter returns groups, each of which has a speed of its own. A thread is a group if it waits for
// a notable time, since sleeping acts on that, or launches often enough to be measured. The others would
// each add only noise, and make one group together.
func threadsThatMatter(pairs []pair) (groups [][]switcher.ThreadID) {
	const notableWaiting, manyInAPair = 0.05, 50
	type sum struct {
		switcher.ThreadProgress
		activePairs int
	}
	sums, length := map[switcher.ThreadID]sum{}, time.Duration(0)
	for _, p := range pairs {
		for way, period := range p.periods {
			length += period.time
			for id, thread := range period.threads {
				s := sums[id]
				s.Launches, s.Waited = s.Launches+thread.Launches, s.Waited+thread.Waited
				if thread.Launches > 0 && (way == sleeping || p.periods[sleeping].threads[id].Launches == 0) {
					s.activePairs++
				}
				sums[id] = s
			}
		}
	}
	many := uint64(manyInAPair * len(pairs))
	var others []switcher.ThreadID
	var othersLaunches uint64
	for id, s := range sums {
		if s.activePairs >= minPairs && (s.Waited.Seconds() >= notableWaiting*length.Seconds() || s.Launches >= many) {
			groups = append(groups, []switcher.ThreadID{id})
		} else {
			others, othersLaunches = append(others, id), othersLaunches+s.Launches
		}
	}
	if len(groups) == 0 || othersLaunches >= many {
		groups = append(groups, others)
	}
	return groups
}

// block is the sum of some pairs in a row, by way of waiting.
type block struct{ seconds, launches [2]float64 }

func (b *block) add(other block) {
	for way := range b.seconds {
		b.seconds[way] += other.seconds[way]
		b.launches[way] += other.launches[way]
	}
}

// speed is NaN if there are no launches.
func (b *block) speed() float64 {
	return b.launches[sleeping] / b.seconds[sleeping] / (b.launches[spinning] / b.seconds[spinning])
}

// maxBlocks lets one random word choose among the blocks, and keeps a long trial's bounds quick.
const maxBlocks = 64

func blocksOf(pairs []pair, threads []switcher.ThreadID) []block {
	blocks := make([]block, min(len(pairs), maxBlocks))
	for i, p := range pairs {
		b := &blocks[i*len(blocks)/len(pairs)]
		for way, period := range p.periods {
			b.seconds[way] += period.time.Seconds()
			for _, id := range threads {
				b.launches[way] += float64(period.threads[id].Launches)
			}
		}
	}
	return blocks
}

// bound takes the bounds from the speeds of random halves of the blocks (Hartigan's subsamples). That needs
// only each block to be as likely to err up as down, which the random order of the periods ensures. A standard
// error would also need errors of like size, and a few pauses of the job would make its bounds too narrow.
func bound(blocks []block, missBelow, missAbove float64) speed {
	const halves = 2000
	var whole block
	for _, b := range blocks {
		whole.add(b)
	}
	random := rand.NewPCG(1, 2) // so that the same periods give the same bounds
	lows, highs := make([]float64, halves), make([]float64, halves)
	for i := range halves {
		var half block
		chosen := random.Uint64()
		for j, b := range blocks {
			if chosen>>j&1 == 1 {
				half.add(b)
			}
		}
		if lows[i], highs[i] = half.speed(), half.speed(); math.IsNaN(lows[i]) { // it rules out no speed
			lows[i], highs[i] = 0, math.Inf(1)
		}
	}
	slices.Sort(lows)
	slices.Sort(highs)
	return speed{whole.speed(), lows[int(missBelow*halves)], highs[halves-1-int(missAbove*halves)]}
}

// withoutPauses returns the pairs in which no period was several times as long as is usual.
func withoutPauses(pairs []pair) []pair {
	const timesUsual = 3
	longer := func(p pair) time.Duration { return max(p.periods[sleeping].time, p.periods[spinning].time) }
	sorted := slices.SortedFunc(slices.Values(pairs), func(a, b pair) int { return cmp.Compare(longer(a), longer(b)) })
	usual := longer(sorted[len(sorted)/2])
	return slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return longer(p) > timesUsual*usual })
}
