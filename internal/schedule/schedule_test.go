package schedule_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/schedule/trace"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const us, ms = time.Microsecond, time.Millisecond

func TestTraces(t *testing.T) {
	traces := trace.All(t)
	Above(t, "traces found", len(traces), 0)
	for _, tr := range traces {
		for i, outcomes := range tr.Replay() {
			trace.Within(t, tr.Name+": "+tr.Runs[i].Line, outcomes, tr.Runs[i].Limit)
		}
	}
}

// settled returns the outcomes of 200 waits, after a warm-up.
func settled(wait func(p *trace.Player, i int) trace.Outcome) (outcomes []trace.Outcome) {
	const warmUp, waits = 80, 200
	player := &trace.Player{Host: trace.Typical}
	for i := range warmUp + waits {
		outcomes = append(outcomes, wait(player, i))
	}
	return outcomes[warmUp:]
}

func TestDriftIsFollowed(t *testing.T) {
	for _, step := range []time.Duration{2 * us, -2 * us} {
		trace.Within(t, "by "+step.String(), settled(func(p *trace.Player, i int) trace.Outcome {
			return p.Play(schedule.Wait{Window: p.History.Expect()}, 0, 2*ms+time.Duration(i)*step, 0)
		}), trace.Outcome{Late: 10 * us, Polled: 60 * us, Sleeps: 15})
	}
}

func TestPredictionsCountFromTheMark(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	trace.Within(t, "a wait that starts late", settled(func(p *trace.Player, _ int) trace.Outcome {
		return p.Play(schedule.Wait{Window: p.History.Expect()}, time.Duration(random.Int64N(int64(2*ms))), 3*ms, 0)
	}), trace.Outcome{Late: 2 * us, Polled: 40 * us, Sleeps: 30})
}

func TestLengthIsLearntFromSize(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	anySize := func() float64 { return 1 + 63*random.Float64() }
	batch := func() float64 { return float64(int(1) << random.IntN(5)) }
	for name, c := range map[string]struct {
		size         func() float64
		microseconds func(size float64) float64
		late         time.Duration
	}{
		"a line":                   {anySize, func(s float64) float64 { return 300 + 70*s }, 3 * us},
		"no relation":              {anySize, func(float64) float64 { return 900 }, 3 * us},
		"a square":                 {anySize, func(s float64) float64 { return 300 + s*s }, 80 * us},
		"a square, of a few sizes": {batch, func(s float64) float64 { return 300 + 20*s*s }, 30 * us},
	} {
		trace.Within(t, name, settled(func(p *trace.Player, _ int) trace.Outcome {
			size := schedule.Size(c.size())
			return p.Play(schedule.Wait{Window: p.History.ExpectSize(size)}, 0, time.Duration(c.microseconds(float64(size))*1000), size)
		}), trace.Outcome{Late: c.late, Polled: 100 * us, Sleeps: 16})
	}
}

func TestAbsurdSizesGiveSoundWindows(t *testing.T) {
	for _, size := range []float64{math.NaN(), math.Inf(1), -1, math.MaxFloat64} {
		Equal(t, fmt.Sprint(size, " is valid"), schedule.Size(size).Valid(), false)
	}
	random := rand.New(rand.NewPCG(3, 3))
	sizes := []schedule.Size{0, math.SmallestNonzeroFloat64, 1e-160, 1, 1 + 1e-15, 1e18, 1e100}
	var history schedule.History
	for i := range 20_000 {
		size := sizes[random.IntN(1+i/100%len(sizes))]
		if w := history.ExpectSize(size); w.From < 0 || w.To < w.From || w.To > 100*time.Hour {
			t.Fatalf("size %v gives %+v", size, w)
		}
		done := time.Duration(random.Int64() >> random.IntN(63))
		history.Observe(schedule.Span{Busy: done / 2, Done: done}, size)
	}
}

// promised is how soon an early end is noticed.
func promised(waited time.Duration) time.Duration {
	if waited >= 30*ms {
		return min(waited/10, 100*ms)
	}
	return min(max(waited, 300*us), 3*ms)
}

func TestNoGapExceedsThePromise(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(limit)) >> random.IntN(20))
	}
	for range 100_000 {
		from, began, waited, markedAt := upTo(time.Minute), upTo(time.Second), upTo(time.Minute), upTo(time.Hour)
		w := schedule.Wait{Style: schedule.Style(random.IntN(2)), Window: schedule.Window{From: from, To: from + upTo(from+1)}}
		w.Busy(began)
		w.Busy(began + waited)
		alone := w.Next(began+waited, new(schedule.Lateness)).Sleep
		shared := w.NextShared(markedAt, random.IntN(1000)) - markedAt - began - waited
		if min(alone, shared) < 0 || max(alone, shared) > promised(waited) || (min(alone, shared) == 0 && w.Style == schedule.Block) {
			t.Fatalf("%+v: the next query is %v away, or %v if shared", w, alone, shared)
		}
	}
}

func TestOnlyWorkThatEndsSoonIsDue(t *testing.T) {
	steady, unknown := schedule.Window{From: 100 * ms, To: 100*ms + 50*us}, schedule.Window{}
	wide := schedule.Window{From: ms, To: 100 * ms}
	for _, c := range []struct {
		window              schedule.Window
		at                  time.Duration
		inBlock, inAdaptive bool
	}{
		{steady, ms, false, false}, {steady, 98 * ms, true, true}, {steady, 101 * ms, true, true}, {steady, 110 * ms, false, false},
		{unknown, ms, true, true}, {unknown, 20 * ms, false, true}, {unknown, 70 * ms, false, false}, {wide, 2 * ms, false, true},
	} {
		for style, due := range map[schedule.Style]bool{schedule.Block: c.inBlock, schedule.Adaptive: c.inAdaptive} {
			w := schedule.Wait{Style: style, Window: c.window}
			w.Busy(0)
			w.Busy(c.at)
			Equal(t, fmt.Sprintf("%+v at %v in style %d", c.window, c.at, style), w.Due(c.at), due)
		}
	}
}

func TestSharedQueriesCoincide(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	wakeUps := map[time.Duration]bool{}
	const waiters, length = 100, 3 * ms
	for range waiters {
		w := schedule.Wait{Window: schedule.Window{From: length - 50*us, To: length + 50*us}}
		markedAt := time.Duration(random.Int64N(int64(length)))
		for now := markedAt; now < markedAt+length; wakeUps[now] = true {
			w.Busy(now - markedAt)
			if now = w.NextShared(markedAt, waiters); now > markedAt+length+400*us {
				t.Fatalf("marked at %v, and queried at %v", markedAt, now)
			}
		}
	}
	if len(wakeUps) > waiters/2 {
		t.Errorf("%d waiters need %d wake-ups", waiters, len(wakeUps))
	}
}
