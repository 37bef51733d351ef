package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func length(w Workload, n int, random *rand.Rand) time.Duration {
	_, drawn := w.Draw(n, random)
	return drawn
}

func TestWorkloadLengths(t *testing.T) {
	w, random := Must(ParseWorkload("300µs / 1ms-2ms"))(t), rand.New(rand.NewPCG(1, 1))
	Equal(t, "name", w.String(), "300us/1ms-2ms")
	var drawn []time.Duration
	for step := 0; step < 200; step += 2 {
		Equal(t, "steady step", length(w, step, random), 300*time.Microsecond)
		drawn = append(drawn, length(w, step+1, random))
	}
	Equal(t, "shortest drawn", slices.Min(drawn).Truncate(100*time.Microsecond), time.Millisecond)
	Equal(t, "longest drawn", slices.Max(drawn).Truncate(100*time.Microsecond), 1900*time.Microsecond)
	for _, text := range []string{"", "5", "0s", "-1ms", "2ms-1ms", "1ms/", "1h"} {
		WantFailure(t, text, ErrorOf(ParseWorkload(text)))
	}
}

func FuzzParseWorkload(f *testing.F) {
	f.Add("300us/1ms-2.5ms")
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := ParseWorkload(text); err == nil {
			EqualSlices(t, "read back", Must(ParseWorkload(w.String()))(t).cycle, w.cycle)
			Above(t, "a length", length(w, 7, rand.New(rand.NewPCG(1, 1))), 0)
		}
	})
}

func TestPercentile(t *testing.T) {
	var values []time.Duration
	for i := range time.Duration(200) {
		values = append(values, i+1)
	}
	Equal(t, "median", percentile(values, 50), 100)
	Equal(t, "p99", percentile(values, 99), 198)
	Equal(t, "p99 of few", percentile(values[:7], 99), 7)
}

func TestWaysTakeTurnsAndAFailureKeepsWhatWasMeasured(t *testing.T) {
	var turns string
	lanes, failure := 0, errors.New("failure")
	way := func(name string, delay time.Duration) Way {
		return Way{name, func() error {
			if turns += name; turns == "abb" {
				return failure
			}
			return nil
		}, func(context.Context, Job) error {
			time.Sleep(delay)
			return nil
		}}
	}
	experiment := Experiment{Workload: Must(ParseWorkload("1ms"))(t), Streams: 2, Time: time.Millisecond, NewLane: func() (Lane, error) {
		lanes++
		return Lane{Launch: func(time.Duration) error { return nil }, Close: func() error { lanes--; return nil }}, nil
	}}
	results, err := experiment.Run(t.Context(), []Way{way("a", 0), way("b", 20*time.Millisecond)})
	WantError(t, err, failure)
	Equal(t, "open lanes", lanes, 0)
	if len(results) != 2 || results[1].Way != "b" || results[1].Waits != 2 || results[1].Median < 10*time.Millisecond {
		t.Errorf("results: %+v", results)
	}
}

func TestEachWayFollowsEachOtherOnce(t *testing.T) {
	followed := map[[2]int]bool{}
	for round := range rounds {
		for turn := 1; turn < rounds; turn++ {
			followed[[2]int{whoseTurn(round, turn-1, rounds), whoseTurn(round, turn, rounds)}] = true
		}
	}
	if len(followed) != rounds*(rounds-1) {
		t.Errorf("the pairs are %v", followed)
	}
	for ways := 1; ways < 10; ways++ {
		seen := map[int]bool{}
		for turn := range ways {
			seen[whoseTurn(rounds-1, turn, ways)] = true
		}
		if len(seen) != ways {
			t.Errorf("of %d ways, %d had a turn", ways, len(seen))
		}
	}
}

func TestARoundedZeroHasNoSign(t *testing.T) {
	Equal(t, "a small loss, with no minus sign", fmt.Sprint(Rounded(-0.001)), "0")
}
