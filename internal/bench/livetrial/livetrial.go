// Package livetrial measures what sleeping costs a job that is running. Two processes differ by more
// than the 1% that matters, so it switches the one job between its mode and spin, in pairs of short
// periods in random order, and compares the launches that the job's threads make in each.
package livetrial

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

const (
	// minPeriod is short beside the drift in a host's speed, and long beside most waits.
	minPeriod = 50 * time.Millisecond

	// A period ends at the first launch after a lull, which mostly begins a step of the program's loop.
	// Ended by the clock, it would hold a random part of one. A job may have no lull, so the search
	// gives up after maxSearch, unless a lull is under way.
	lull      = 40 * time.Microsecond
	maxSearch = 200 * time.Millisecond

	// The steps are those of the thread that waits most, or another's launches would cut them at
	// random. If that thread launches nothing for maxStep, any thread's launch ends the period.
	maxStep = time.Second

	// checkInterval is how often a long period renews its request, and makes sure that the job is still there.
	checkInterval = counters.TrialLife / 5

	// firstLook is how long the job is watched beforehand, to see whether it loops around a query.
	firstLook = 300 * time.Millisecond
	// A job that neither launches nor waits for idleAfter is idle.
	idleAfter = 2 * time.Second

	// progressInterval keeps the sums rare, since they take milliseconds.
	progressInterval = time.Second
)

// heldJob is a [switcher.HeldJob], or a made-up job in a test.
type heldJob interface {
	Request(counters.Trial) error
	Launches() uint64
	LaunchesOf(switcher.ThreadID) uint64
	Read() (switcher.Progress, error)
	KeepOff() (wasApart bool)
}

// trial is the state of a trial that is under way.
type trial struct {
	job      heldJob
	now      func() time.Time
	sleep    func(time.Duration)
	random   *rand.Rand
	progress func(*Result)

	// stepLaunches counts the launches of the thread whose steps end the periods.
	stepLaunches func() uint64
	end          time.Time
	request      counters.Trial
	renewedAt    time.Time
	summedAt     time.Time
	lapsed       bool // a request ran out in the present pair, because this process was held up
	record       record
}

// Run tries the workers of some IDs for about the given time, and calls progress about once a second
// when it has a result. It returns what it has measured also beside an error. Meanwhile it keeps
// the whole of this process off the job's cores.
func Run(ctx context.Context, ids []live.PID, length time.Duration, progress func(*Result)) (Outcome, error) {
	runtime.LockOSThread() // so that the core on which it has polled is known
	defer runtime.UnlockOSThread()
	job, err := switcher.HoldForTrial(ctx, finder.Host(), ids)
	if err != nil {
		return new(record).outcome(), err
	}
	defer job.Close()
	t := trial{
		job: job, now: time.Now, sleep: time.Sleep, random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		progress: progress, record: record{job: job.TrialJob},
	}
	err = t.run(ctx, length)
	return t.record.outcome(), err
}

func (t *trial) run(ctx context.Context, length time.Duration) error {
	began := t.now()
	t.end, t.renewedAt = began.Add(max(length, firstLook+idleAfter)), began
	if err := t.lookFirst(); err != nil {
		return err
	}
	t.job.KeepOff()
	start, err := t.firstLaunch(ctx)
	t.end, t.summedAt = start.at.Add(length), start.at
	for err == nil && t.now().Before(t.end) {
		start, err = t.measurePair(ctx, start)
	}
	return err
}

// lookFirst finds out whether the job loops around a query, and which of its threads waits most.
func (t *trial) lookFirst() error {
	began := t.now()
	before, err := t.job.Read()
	if err != nil {
		return err
	}
	t.sleep(firstLook)
	after, err := t.job.Read()
	t.record.queriesTried = after.Totals.Since(before.Totals, t.now().Sub(began), after.CPU-before.CPU).State() == counters.Polling

	t.stepLaunches = t.job.Launches
	var longest time.Duration
	for id, thread := range after.Threads {
		if waited := thread.Waited - before.Threads[id].Waited; waited > longest {
			longest, t.stepLaunches = waited, func() uint64 { return t.job.LaunchesOf(id) }
		}
	}
	return err
}

// mark is the job's running totals at the border between two periods.
type mark struct {
	at time.Time
	switcher.Progress
}

// since returns the period from an earlier mark to this one.
func (m mark) since(start mark) period {
	p := period{
		time: m.at.Sub(start.at), cpu: m.CPU - start.CPU, queries: m.Totals.Queries - start.Totals.Queries,
		threads: map[switcher.ThreadID]switcher.ThreadProgress{},
	}
	for id, now := range m.Threads {
		if then := start.Threads[id]; now != then {
			p.threads[id] = switcher.ThreadProgress{Launches: now.Launches - then.Launches, Waited: now.Waited - then.Waited}
		}
	}
	return p
}

// firstLaunch returns the start of the first period.
func (t *trial) firstLaunch(ctx context.Context) (mark, error) {
	began, launches := t.now(), t.job.Launches()
	for activeAt := began; t.job.Launches() == launches; t.sleep(minPeriod) {
		progress, err := t.check(ctx)
		if err != nil {
			return mark{}, err
		}
		if progress.Waiting {
			activeAt = t.now()
		}
		if t.now().Sub(activeAt) >= idleAfter {
			return mark{}, fmt.Errorf("the job is idle: it launched nothing on the GPU in %v; try again while it works", idleAfter)
		}
		if t.now().After(t.end) {
			return mark{}, fmt.Errorf("the job has waited for the GPU for %v without launching anything; give it longer, "+
				`or see in "cudactx ps" whether it hangs`, t.now().Sub(began).Round(time.Second))
		}
	}
	return t.nextBorder(ctx)
}

// measurePair adds a pair of periods to the record, and returns the start of the next pair.
func (t *trial) measurePair(ctx context.Context, start mark) (end mark, err error) {
	var p pair
	t.lapsed = false
	for i, way := range t.random.Perm(len(p.periods)) {
		t.request = t.requestFor(way)
		if err := t.renew(ctx); err != nil {
			return start, err
		}
		// The slow work comes after the request, while the period runs.
		if !t.job.KeepOff() {
			p.onJobsCore = true
			if last := len(t.record.pairs) - 1; i == 0 && last >= 0 { // the border just passed was that pair's end
				t.record.pairs[last].onJobsCore = true
			}
		}
		requestedAt := t.renewedAt
		t.showProgress()
		t.sleep(minPeriod - t.now().Sub(requestedAt))
		if end, err = t.nextBorder(ctx); err != nil {
			return start, err
		}
		p.periods[way], start = end.since(start), end
	}
	if !t.lapsed && end.at.Before(t.end) {
		t.record.pairs = append(t.record.pairs, p)
	}
	return end, nil
}

func (t *trial) requestFor(way int) counters.Trial {
	switch {
	case way == spinning:
		return counters.TrialSpin
	case t.record.queriesTried:
		return counters.TrialQueriesSleep
	default:
		return counters.NoTrial
	}
}

func (t *trial) showProgress() {
	if t.now().Sub(t.summedAt) < progressInterval {
		return
	}
	t.summedAt = t.now()
	if result := t.record.outcome().Result; result != nil {
		t.progress(result)
	}
}

// nextBorder polls, since a border that is late by a sleep would cut a burst of launches in two.
func (t *trial) nextBorder(ctx context.Context) (mark, error) {
	count, anyThread := t.stepLaunches, false
	began, launches := t.now(), count()
	for lastChange, lastLook := began, began; ; {
		if !anyThread && lastLook.Sub(began) >= maxStep {
			count, anyThread, launches = t.job.Launches, true, t.job.Launches()
		}
		now, seen := t.now(), count()
		isBorder := seen != launches && (lastLook.Sub(lastChange) >= lull || now.Sub(began) >= maxSearch)
		if isBorder || now.After(t.end) {
			progress, err := t.job.Read()
			return mark{now, progress}, cmp.Or(err, t.renew(ctx))
		}
		if seen != launches {
			launches, lastChange = seen, now
		}
		lastLook = now
		if now.Sub(t.renewedAt) >= checkInterval {
			if _, err := t.check(ctx); err != nil {
				return mark{}, err
			}
		}
	}
}

// renew makes the present request, or renews it.
func (t *trial) renew(ctx context.Context) error {
	now := t.now()
	t.lapsed = t.lapsed || now.Sub(t.renewedAt) >= counters.TrialLife
	t.renewedAt = now
	return cmp.Or(ctx.Err(), t.job.Request(t.request))
}

// check renews the request, and fails if the trial cannot go on.
func (t *trial) check(ctx context.Context) (switcher.Progress, error) {
	if err := t.renew(ctx); err != nil {
		return switcher.Progress{}, err
	}
	return t.job.Read()
}
