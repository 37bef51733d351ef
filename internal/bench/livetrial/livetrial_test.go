package livetrial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// madeUpJob runs on a made-up clock. Each step is a burst of launches and then a wait.
type madeUpJob struct {
	burst  uint64
	wait   func(at time.Duration) time.Duration
	cost   float64 // the share by which sleeping lengthens a wait
	idle   bool
	onRead func() error
	// tick is the time between the launches of a second thread, which never waits, or 0.
	tick time.Duration
	// polls makes its waits loops of queries, which turn 20 times as often when they spin.
	polls bool
	// onJobsCore says whether the trial is on the job's core.
	onJobsCore func() bool
	job        switcher.TrialJob

	progressCalls int

	now, cpu, stepBegan, stepEnds time.Duration
	steps                         uint64
	queries                       float64
	request                       counters.Trial
	requestedAt                   time.Duration
}

const launchTime = 20 * time.Microsecond

func (j *madeUpJob) spins() bool {
	return j.request == counters.TrialSpin && j.now-j.requestedAt < counters.TrialLife
}

func (j *madeUpJob) pass(length time.Duration) {
	for end := j.now + length; j.now < end; {
		burstEnds := j.stepBegan + time.Duration(j.burst)*launchTime
		if j.now >= burstEnds && j.stepEnds <= j.stepBegan { // the wait begins
			wait := j.wait(j.now)
			if !j.spins() {
				wait += time.Duration(float64(wait) * j.cost)
			}
			j.stepEnds = burstEnds + wait
		}
		until := min(end, max(burstEnds, j.stepEnds))
		turns := 0.0
		if j.spins() || j.polls && j.request != counters.TrialQueriesSleep {
			j.cpu, turns = j.cpu+until-j.now, 200_000
		}
		if j.polls {
			j.queries += max(turns, 10_000) * (until - j.now).Seconds()
		}
		if j.now = until; j.now == j.stepEnds {
			j.steps, j.stepBegan = j.steps+1, j.now
		}
	}
}

func (j *madeUpJob) Request(request counters.Trial) error {
	j.request, j.requestedAt = request, j.now
	return nil
}

func (j *madeUpJob) Launches() uint64 {
	return j.LaunchesOf(mainThread) + j.ticks()
}

var mainThread, secondThread = switcher.ThreadID{Slot: 1}, switcher.ThreadID{Slot: 2}

func (j *madeUpJob) LaunchesOf(id switcher.ThreadID) uint64 {
	if j.pass(launchTime); id == secondThread {
		return j.ticks()
	}
	return j.launches()
}

func (j *madeUpJob) ticks() uint64 {
	if j.tick == 0 {
		return 0
	}
	return uint64(j.now / j.tick)
}

func (j *madeUpJob) KeepOff() bool { return j.onJobsCore == nil || !j.onJobsCore() }

func (j *madeUpJob) launches() uint64 {
	if j.idle {
		return 0
	}
	return j.steps*j.burst + min(uint64((j.now-j.stepBegan)/launchTime), j.burst)
}

func (j *madeUpJob) Read() (p switcher.Progress, err error) {
	if j.onRead != nil {
		err = j.onRead()
	}
	waited := j.now - time.Duration(j.launches())*launchTime
	return switcher.Progress{
		Threads: map[switcher.ThreadID]switcher.ThreadProgress{mainThread: {Launches: j.launches(), Waited: waited}, secondThread: {Launches: j.ticks()}},
		CPU:     j.cpu, Totals: counters.Totals{Queries: int64(j.queries)}, Waiting: !j.idle,
	}, err
}

// outcome has the result's fields at hand, which are zero if there is none.
type outcome struct {
	Result
	Advice, Warnings string
}

func (j *madeUpJob) try(ctx context.Context, length time.Duration, seed uint64) (outcome, error) {
	j.job.PIDs = []live.PID{7, 8}
	t := trial{
		job: j, now: func() time.Time { return time.Time{}.Add(j.now) }, sleep: j.pass, random: rand.New(rand.NewPCG(seed, 1)),
		progress: func(*Result) { j.progressCalls++ }, record: record{job: j.job},
	}
	err := t.run(ctx, length)
	o := t.record.outcome()
	return outcome{*cmp.Or(o.Result, new(Result)), o.Advice, fmt.Sprint(o.Warnings)}, err
}

func steady(wait time.Duration) func(time.Duration) time.Duration {
	return func(time.Duration) time.Duration { return wait }
}

func TestACostIsFoundWhateverTheLengthOfAStep(t *testing.T) {
	for _, wait := range []time.Duration{300 * time.Microsecond, 70 * time.Millisecond, 1500 * time.Millisecond} {
		job := madeUpJob{burst: uint64(wait / 10 / launchTime), wait: steady(wait), cost: 0.03}
		r := Must(job.try(t.Context(), max(3*time.Second, 20*wait), 1))(t)
		burst := float64(job.burst) * float64(launchTime)
		want := 100 * (burst + float64(wait)) / (burst + 1.03*float64(wait))
		if math.Abs(r.Speed-want) > 0.1 || r.High-r.Low > 0.3 || math.Abs(r.CoresSaved-1) > 0.01 {
			t.Errorf("waits of %v: %+v, want a speed of %.2f", wait, r, want)
		}
		WantText(t, r.Advice, "costs this job 2.", `"cudactx set --sync spin 7 8"`)
	}
}

// The job's steps vary at random, and it slows down all the time, which a fixed order of periods would take for a cost.
func TestTheBoundsHoldTheTruthNineteenTimesInTwenty(t *testing.T) {
	const trials = 400
	for _, length := range []time.Duration{750 * time.Millisecond, 2 * time.Second} {
		misses := 0
		for seed := range uint64(trials) {
			random := rand.New(rand.NewPCG(seed, 2))
			job := madeUpJob{burst: 5, wait: func(at time.Duration) time.Duration {
				return time.Duration(float64(time.Millisecond) * (1 + random.Float64() + at.Seconds()))
			}}
			if r := Must(job.try(t.Context(), length, seed))(t); r.Low > 100 || r.High < 100 {
				misses++
			}
		}
		if misses < trials/50 || misses > trials/12 {
			t.Errorf("trials of %v: %d of %d missed", length, misses, trials)
		}
	}
}

func TestAJobWithNoLullIsMeasuredByTheClock(t *testing.T) {
	job := madeUpJob{burst: math.MaxInt32, wait: steady(0)}
	r := Must(job.try(t.Context(), 4*time.Second, 1))(t)
	Equal(t, "pairs", r.Pairs, 7)
	Above(t, "the lower bound", r.Low, 99.9)
	Below(t, "the upper bound", r.High, 100.1)
}

func TestProgressIsSummedUpOnceASecond(t *testing.T) {
	job := madeUpJob{burst: 1, wait: steady(time.Millisecond)}
	r := Must(job.try(t.Context(), 10*time.Second, 1))(t)
	Equal(t, "calls", job.progressCalls, 9)
	Above(t, "pairs", r.Pairs, 90)
}

func TestAPairInWhichTheRequestRanOutIsDropped(t *testing.T) {
	job := &madeUpJob{burst: 1, wait: steady(time.Millisecond), cost: 0.5}
	reads := 0
	job.onRead = func() error {
		if reads++; reads > 20 && reads < 26 && job.spins() {
			job.pass(3 * time.Second) // as after Ctrl-Z
		}
		return nil
	}
	r := Must(job.try(t.Context(), 12*time.Second, 1))(t)
	Below(t, fmt.Sprintf("how far %v is from a speed of 67.1", r.Speed), math.Abs(r.Speed-67.1), 0.2)
}

func TestWhatWasMeasuredComesWithTheError(t *testing.T) {
	ended := errors.New("ended")
	job := &madeUpJob{burst: 1, wait: steady(time.Millisecond)}
	job.onRead = func() error {
		if job.now > 2*time.Second {
			return ended
		}
		return nil
	}
	r, err := job.try(t.Context(), time.Hour, 1)
	WantError(t, err, ended)
	Equal(t, "pairs", r.Pairs, 16)
}

func TestAJobThatLaunchesNothingIsToldFromOneThatWaits(t *testing.T) {
	idle, hung := madeUpJob{burst: 1, wait: steady(time.Second), idle: true}, madeUpJob{burst: 1, wait: steady(time.Hour)}
	WantText(t, ErrorOf(idle.try(t.Context(), time.Hour, 1)).Error(), "is idle", "2s")
	WantText(t, ErrorOf(hung.try(t.Context(), 9*time.Second, 1)).Error(), "has waited for the GPU for 9s")
}

func TestAThreadThatLaunchesAtAFixedRateHidesNoCost(t *testing.T) {
	for _, wait := range []time.Duration{400 * time.Microsecond, 70 * time.Millisecond} {
		job := madeUpJob{burst: 1, wait: steady(wait), cost: 0.14, tick: 50 * time.Microsecond}
		r := Must(job.try(t.Context(), 4*time.Second, 1))(t)
		want := 100 * float64(launchTime+wait) / (float64(launchTime) + 1.14*float64(wait))
		if math.Abs(r.Speed-want) > 0.2 || r.High-r.Low > 0.5 {
			t.Errorf("waits of %v: %+v, want a speed of %.2f", wait, r, want)
		}
	}
}

func TestWhichThreadsMatter(t *testing.T) {
	type thread = switcher.ThreadProgress
	for name, c := range map[string]struct {
		asleep, awake thread
		want          float64
	}{
		"one that waits":            {thread{Launches: 4, Waited: time.Second / 2}, thread{Launches: 5}, 0.8},
		"one that launches much":    {thread{Launches: 90}, thread{Launches: 100}, 0.9},
		"one that does little else": {thread{Launches: 1}, thread{Launches: 2}, 1},
	} {
		with := func(other thread) period {
			return period{time: time.Second, threads: map[switcher.ThreadID]thread{mainThread: {Launches: 20_000}, {Worker: 1}: other}}
		}
		s, _ := speedOf(slices.Repeat([]pair{{periods: [2]period{sleeping: with(c.asleep), spinning: with(c.awake)}}}, 10))
		Equal(t, name, math.Round(100*s.estimate)/100, c.want)
	}
}

// By chance, one of many threads is always slower in the periods of sleep.
func TestManyThreadsMakeNoFalseLoss(t *testing.T) {
	const trials, threads = 50, 16
	random, falseLosses := rand.New(rand.NewPCG(1, 2)), 0
	for range trials {
		pairs := make([]pair, 20)
		for i := range pairs {
			for way := range pairs[i].periods {
				p := period{time: minPeriod, threads: map[switcher.ThreadID]switcher.ThreadProgress{}}
				for slot := range threads {
					p.threads[switcher.ThreadID{Slot: slot}] = switcher.ThreadProgress{Launches: 900 + random.Uint64N(200)}
				}
				pairs[i].periods[way] = p
			}
		}
		if s, _ := speedOf(pairs); s.high < 1 {
			falseLosses++
		}
	}
	if falseLosses > trials/10 {
		t.Errorf("%d of %d trials found a loss", falseLosses, trials)
	}
}

func TestAWaiterThatNeverLaunchesAgainDoesNotHoldUpTheTrial(t *testing.T) {
	job := madeUpJob{burst: 1, wait: steady(time.Hour), tick: time.Millisecond}
	WantText(t, Must(job.try(t.Context(), 20*time.Second, 1))(t).Advice, "leave it on")
}

// pairsWithPauses returns the pairs of a job that loses nothing, and stops for a second in a few periods.
func pairsWithPauses(random *rand.Rand, pauses int) []pair {
	pairs := make([]pair, 60)
	for i := range pairs {
		for way := range pairs[i].periods {
			length := time.Duration(float64(minPeriod) * (1 + random.Float64()/50))
			pairs[i].periods[way] = period{time: length, threads: map[switcher.ThreadID]switcher.ThreadProgress{mainThread: {Launches: 100}}}
		}
	}
	for _, i := range random.Perm(len(pairs))[:pauses] {
		pairs[i].periods[random.IntN(2)].time += time.Second
	}
	return pairs
}

func TestAFewPausesMakeNoFalseVerdict(t *testing.T) {
	const trials = 200
	for _, pauses := range []int{2, 4, 6} {
		random, misses := rand.New(rand.NewPCG(1, 2)), 0
		for range trials {
			r := record{pairs: pairsWithPauses(random, pauses)}
			if s, _ := speedOf(r.pairs); s.low > 1 || s.high < 1 {
				misses++
			}
			o := r.outcome()
			if o.Result.High < minSpeed || math.Abs(o.Result.Speed-100) > 1 {
				t.Fatalf("%d pauses: %+v: %s", pauses, o.Result, o.Advice)
			}
			WantText(t, fmt.Sprint(o.Warnings), fmt.Sprintf("paused in %d of", pauses))
		}
		if misses > trials/12 {
			t.Errorf("%d pauses: the bounds of all the pairs missed in %d of %d trials", pauses, misses, trials)
		}
	}
}

func TestTheFallInALoopsTurnsIsShownAndHeeded(t *testing.T) {
	job := madeUpJob{burst: 1, wait: steady(2 * time.Millisecond), polls: true}
	r := Must(job.try(t.Context(), 3*time.Second, 1))(t)
	Equal(t, "turns", fmt.Sprintf("%.0f %.0f", r.Turns.Spinning/1000, r.Turns.Sleeping/1000), "200 10")
	WantText(t, r.Advice, "loses 95% of its turns", "leave it spinning", `Only if it does nothing but wait, turn it on with "cudactx set --queries sleep 7 8"`)

	asleep, awake := rates{queries: 6500}, rates{queries: 103_000}
	Equal(t, "turns where the queries sleep already", *(&record{job: switcher.TrialJob{QueriesSleep: true}}).turns(asleep, awake), Turns{103_000, 6500})
	Equal(t, "turns where they may not", new(record).turns(asleep, awake), nil)
}

func TestPairsOnTheJobsCoreAreLeftOut(t *testing.T) {
	job := &madeUpJob{burst: 1, wait: steady(time.Millisecond)}
	job.onJobsCore = func() bool { return job.now < time.Second }
	job.onRead = func() error {
		if job.onJobsCore() && job.spins() {
			job.now, job.stepBegan, job.stepEnds = job.now+minPeriod/2, job.stepBegan+minPeriod/2, job.stepEnds+minPeriod/2 // the job stands still
		}
		return nil
	}
	if r := Must(job.try(t.Context(), 4*time.Second, 1))(t); r.Low < 99.8 || r.High > 100.2 {
		t.Errorf("onJobsCore at first: %+v", r)
	}
}

func TestACrowdedBorderSpoilsThePairsOnBothSides(t *testing.T) {
	pairsKept := func(onJobsCoreLook int) int {
		looks := 0
		job := madeUpJob{burst: 1, wait: steady(time.Millisecond), onJobsCore: func() bool { looks++; return looks == onJobsCoreLook }}
		return Must(job.try(t.Context(), 2*time.Second, 1))(t).Pairs
	}
	// One look comes before the trial, and then one as each period begins.
	Equal(t, "pairs lost to a border within one", pairsKept(0)-pairsKept(5), 1)
	Equal(t, "pairs lost to a border between two", pairsKept(0)-pairsKept(4), 2)
}

func TestATrialWithNoRoomOfItsOwnCannotTell(t *testing.T) {
	for want, job := range map[string]madeUpJob{
		noCoreAdvice:  {onJobsCore: func() bool { return true }},
		noQuotaAdvice: {job: switcher.TrialJob{SharedQuota: 1}},
		"leave it on": {job: switcher.TrialJob{SharedQuota: 2}},
	} {
		job.burst, job.wait = 1, steady(time.Millisecond)
		r := Must(job.try(t.Context(), 2*time.Second, 1))(t)
		WantText(t, r.Advice, want)
		if wantFigure := !strings.HasPrefix(want, "Cannot"); (r.Pairs > 0) != wantFigure {
			t.Errorf("beside %q: got %d pairs, want any: %v", want, r.Pairs, wantFigure)
		}
	}
}

func TestAdvice(t *testing.T) {
	for want, r := range map[string]*Result{
		"Cannot tell yet whether sleeping":                   {Low: 98.9, High: 99.1},
		"saves 0.80 cores, so leave it on":                   {Low: 99, High: 101, CoresSaved: 0.8},
		"saves next to no CPU":                               {Low: 99, High: 101, CoresSaved: -0.01},
		`so turn it on with "cudactx set --queries sleep 4"`: {Low: 99, High: 101, QueriesTried: true, PIDs: []live.PID{4}},
		`"cudactx set --queries spin 4" gives`:               {Low: 99, High: 101, Turns: &Turns{10, 1}, PIDs: []live.PID{4}},
		"leave its queries spinning":                         {Low: 90, High: 98, QueriesTried: true},
		`costs this job 12.5% of its speed and`:              {Speed: 87.5, High: 88},
		`"cudactx set --sync adaptive 4"`:                    {High: 88, Mode: flags.Block, PIDs: []live.PID{4}},
	} {
		WantText(t, r.advice(), want)
	}
	r := record{job: switcher.TrialJob{LeftOut: []error{errors.New("process 9: it spins")}}, pairs: pairsWithPauses(rand.New(rand.NewPCG(1, 2)), 0)[:minPairs-1]}
	WantText(t, fmt.Sprint(r.outcome()), tooFewAdvice, "leave out process 9: it spins")
}
