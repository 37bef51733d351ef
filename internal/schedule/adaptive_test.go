package schedule_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/schedule/trace"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAdaptiveCostsUnderOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	between := func(shortest, longest time.Duration) func() time.Duration {
		return func() time.Duration { return shortest + time.Duration(random.Int64N(int64(longest-shortest))) }
	}
	for name, length := range map[string]func() time.Duration{
		"50 to 450 µs": between(50*us, 450*us),
		"0.1 to 4 ms":  between(100*us, 4*ms),
		"10 to 100 ms": between(10*ms, 100*ms),
		"2 ms ± 10%":   between(1800*us, 2200*us),
		"500 µs, of which one in eight ends early": func() time.Duration {
			if random.IntN(8) == 0 {
				return between(20*us, 400*us)()
			}
			return 500 * us
		},
	} {
		player := &trace.Player{Host: trace.Typical}
		var worked, late time.Duration
		for range 2000 {
			next := length()
			worked, late = worked+next, late+player.Play(schedule.Wait{Window: player.History.Expect()}, 0, next, 0).Late
		}
		if late > worked/100 {
			t.Errorf("%s: %v late in %v of work", name, late, worked)
		}
	}
}

func TestHowSteadyWorkSleepsDependsOnTheHostsWork(t *testing.T) {
	for _, c := range []struct {
		style            schedule.Style
		length, hostWork time.Duration
		least, most      int
	}{
		{schedule.Adaptive, 150 * us, 0, 0, 0},
		{schedule.Adaptive, 330 * us, 5 * us, 2, 4},
		{schedule.Adaptive, 330 * us, 25 * us, 0, 0},
		{schedule.Adaptive, 3 * ms, 100 * us, 16, 22}, // of 150 µs
		{schedule.Adaptive, 3 * ms, ms, 45, 55},       // of 50 µs
		{schedule.Adaptive, 20 * ms, 400 * us, 110, 140},
		{schedule.Adaptive, 20 * ms, 100 * us, 8, 16}, // from one guard query to the next
		{schedule.Adaptive, 60 * ms, ms, 20, 30},
		{schedule.Block, 3 * ms, ms, 4, 8},
	} {
		sleeps := settled(func(p *trace.Player, _ int) trace.Outcome {
			p.HostWork = c.hostWork
			return p.Play(schedule.Wait{Style: c.style, Window: p.History.Expect()}, 0, c.length, 0)
		})[0].Sleeps
		if sleeps < c.least || sleeps > c.most {
			t.Errorf("%+v: %d sleeps", c, sleeps)
		}
	}
}

func TestTheCoreStaysWarmIfTheHostHasMuchToDoAfterEveryOtherWait(t *testing.T) {
	outcomes := settled(func(p *trace.Player, round int) trace.Outcome {
		p.HostWork = []time.Duration{10 * us, 400 * us}[round%2]
		return p.Play(schedule.Wait{Window: p.History.Expect()}, 0, 20*ms, 0)
	})
	for _, outcome := range outcomes {
		Above(t, "sleeps", outcome.Sleeps, 100)
	}
}

func TestWaitsThatShareAPollerFollowAdaptiveToo(t *testing.T) {
	short := schedule.Wait{Window: schedule.Window{From: 90 * us, To: 110 * us}}
	short.Busy(us)
	Equal(t, "the next query of short work", short.NextShared(0, 64), us)

	var unknown schedule.Wait
	unknown.Busy(0)
	unknown.Busy(640 * ms)
	if gap := unknown.NextShared(0, 0) - 640*ms; gap > 13*ms {
		t.Errorf("after 640 ms of unknown work, the next query is %v away", gap)
	}
}
