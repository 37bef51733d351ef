package predict

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const us, ms = time.Microsecond, time.Millisecond

// host replays waits against a made-up clock, as package wait would run them.
type host struct {
	history   History
	lateness  Lateness
	frugal    bool
	oversleep func(nap time.Duration) time.Duration
}

// typical wakes short naps promptly and long ones late.
func typical(nap time.Duration) time.Duration { return 5*us + min(nap/8, 300*us) }

type outcome struct {
	late, polled time.Duration
	naps         int
}

func (h *host) wait(length time.Duration) (o outcome) {
	const query, pollBurst, interrupt = 200 * time.Nanosecond, 50 * us, 400 * us
	plan := Plan{Window: h.history.Expect(), Frugal: h.frugal}
	var now, busy time.Duration
	for now < length {
		busy = now
		plan.Alarmed = plan.Alarmed || plan.WantsAlarm(now)
		look := plan.Next(now)
		nap := look.At - now
		if !h.frugal {
			nap = h.lateness.Nap(nap, look.Punctual)
		}
		if nap == 0 {
			polled := min((length-now).Truncate(query)+query, pollBurst)
			now, o.polled = now+polled, o.polled+polled
			busy = now - query
			continue
		}
		o.naps++
		h.lateness.Observe(look.At-now, h.oversleep(nap))
		now += nap + h.oversleep(nap)
		if plan.Alarmed && now > length+interrupt {
			now, busy = length+interrupt, max(busy, length+interrupt-ms)
		}
	}
	h.history.Observe(Span{busy, now})
	o.late = now - length
	return o
}

// replay returns the 90th percentile of lateness and the mean cost, after a warm-up.
func (h *host) replay(warmUp int, length func(i int) time.Duration) (o outcome) {
	const waits = 200
	var late []time.Duration
	for i := range warmUp + waits {
		if w := h.wait(length(i)); i >= warmUp {
			late, o.polled, o.naps = append(late, w.late), o.polled+w.polled, o.naps+w.naps
		}
	}
	slices.Sort(late)
	return outcome{late[waits*9/10], o.polled / waits, o.naps / waits}
}

func (o outcome) within(t *testing.T, what string, limit outcome) {
	t.Helper()
	if o.late > limit.late || o.polled > limit.polled || o.naps > limit.naps {
		t.Errorf("%s: %v late, %v polled, %d naps; the limits are %v, %v, %d",
			what, o.late, o.polled, o.naps, limit.late, limit.polled, limit.naps)
	}
}

func steady(length time.Duration) func(int) time.Duration {
	return func(int) time.Duration { return length }
}

func TestSteadyWorkOfAnyLengthIsMetOnTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for length := 3 * us; length < 200*ms; length = length * 13 / 10 {
		got := (&host{oversleep: typical}).replay(30, func(int) time.Duration {
			return length + time.Duration(random.Int64N(int64(2*us)))
		})
		got.within(t, length.String(), outcome{2*us + length/5000, 70 * us, 17})
	}
}

func TestPatterns(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	between := func(low, high time.Duration) func(int) time.Duration {
		return func(int) time.Duration { return low + time.Duration(random.Int64N(int64(high-low))) }
	}
	cycle := func(lengths ...time.Duration) func(int) time.Duration {
		return func(i int) time.Duration { return lengths[i%len(lengths)] }
	}
	for name, c := range map[string]struct {
		length func(int) time.Duration
		limit  outcome
	}{
		"cycle of 2":     {cycle(700*us, 90*us), outcome{3 * us, 40 * us, 6}},
		"cycle of 7":     {cycle(ms, ms, 3*ms, ms, 400*us, 6*ms, ms), outcome{3 * us, 40 * us, 10}},
		"jitter":         {between(2700*us, 3300*us), outcome{100 * us, 60 * us, 20}},
		"random":         {between(50*us, 6*ms), outcome{600 * us, 40 * us, 25}},
		"drifting up":    {func(i int) time.Duration { return ms + time.Duration(i)*2*us }, outcome{10 * us, 60 * us, 10}},
		"drifting down":  {func(i int) time.Duration { return 2*ms - time.Duration(i)*2*us }, outcome{10 * us, 60 * us, 10}},
		"a rare outlier": {func(i int) time.Duration { return ms + time.Duration(i%23/22)*5*ms }, outcome{3 * us, 40 * us, 10}},
	} {
		(&host{oversleep: typical}).replay(80, c.length).within(t, name, c.limit)
	}
}

func TestWrongPredictionIsCheapAndSoonForgotten(t *testing.T) {
	for _, c := range []struct{ usual, sudden, mostLate time.Duration }{
		{400 * ms, 5 * ms, 400 * us},
		{400 * ms, 250 * ms, 400 * us},
		{ms, 100 * us, 300 * us},
		{19 * ms, 6 * ms, 400 * us},
		{12 * ms, 3400 * us, 3300 * us},
		{17 * ms, 100 * us, 3300 * us},
		{7 * ms, 4500 * us, 2400 * us},
		{100 * us, 3 * ms, 500 * us},
		{ms, 90 * ms, 400 * us},
	} {
		h := &host{oversleep: typical}
		h.replay(0, steady(c.usual))
		what := c.sudden.String() + " after " + c.usual.String()
		h.wait(c.sudden).within(t, what, outcome{c.mostLate, 100 * us, 60})
		h.replay(30, steady(c.sudden)).within(t, "steady "+what, outcome{2*us + c.sudden/5000, 100 * us, 17})
	}
}

func TestLooksThinOutOnlyWhileNothingEndsEarly(t *testing.T) {
	for usual := 3 * ms; usual < 24*ms; usual += 1700 * us {
		h := &host{oversleep: typical}
		h.replay(80, steady(usual)).within(t, "steady "+usual.String(), outcome{10 * us, 70 * us, 12})
		h.wait(usual / 20)
		for range 20 {
			h.wait(usual)
		}
		h.wait(usual/20).within(t, "a second surprise after "+usual.String(), outcome{500 * us, 0, 5})
	}
}

func TestWorkIsSoonSteadyAfterItsLengthChanges(t *testing.T) {
	for _, before := range []time.Duration{ms, 6 * ms, 40 * ms} {
		h := &host{oversleep: typical}
		h.replay(0, steady(before))
		for range samples + 2 {
			h.wait(11 * ms)
		}
		if !h.history.Expect().Steady {
			t.Errorf("not steady after %v", before)
		}
	}
}

func TestLooksAreNeverFarApart(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(limit)) >> random.IntN(16))
	}
	for range 100_000 {
		from, elapsed := upTo(time.Second), upTo(time.Second)
		plan := Plan{Window{from, from + upTo(from+1), random.IntN(2) == 0}, random.IntN(2) == 0, random.IntN(2) == 0}
		limit := LongestNap
		if plan.Alarmed {
			limit = 150 * ms
		}
		if gap := plan.Next(elapsed).At - elapsed; gap < 0 || gap > limit {
			t.Fatalf("%+v: after %v, the next look is %v away", plan, elapsed, gap)
		}
	}
}

func TestHostLatenessIsLearnt(t *testing.T) {
	for name, c := range map[string]struct {
		oversleep func(time.Duration) time.Duration
		limit     outcome
	}{
		"punctual":   {func(time.Duration) time.Duration { return us }, outcome{2 * us, 15 * us, 10}},
		"slack":      {func(time.Duration) time.Duration { return 50 * us }, outcome{2 * us, 120 * us, 10}},
		"overloaded": {func(time.Duration) time.Duration { return 10 * ms }, outcome{10 * ms, 600 * us, 2}},
	} {
		(&host{oversleep: c.oversleep}).replay(30, steady(3*ms)).within(t, name, c.limit)
	}
}

func TestFrugalPlanNeverPolls(t *testing.T) {
	for length := 5 * us; length < time.Second; length *= 2 {
		got := (&host{oversleep: typical, frugal: true}).replay(30, steady(length))
		got.within(t, length.String(), outcome{min(40*us+length/8, 400*us), 0, 16})
	}
}

func TestSharedLooksMoveForwardAndCoincide(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	wakeUps := map[time.Duration]bool{}
	const waiters, period = 100, 3 * ms
	for range waiters {
		plan, start := Plan{Window: Window{From: period - 50*us, To: period + 50*us}}, time.Duration(random.Int64N(int64(period)))
		for now := start; now < start+period; {
			next := plan.Shared(start, now-start, waiters)
			if next <= now || next > start+period+500*us {
				t.Fatalf("started at %v, looked at %v, and next at %v", start, now, next)
			}
			now, wakeUps[next] = next, true
		}
	}
	if len(wakeUps) > waiters/3 {
		t.Errorf("%d waiters need %d wake-ups", waiters, len(wakeUps))
	}
}
