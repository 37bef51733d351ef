package wait

// These tests run the engine on the simulator and a fake clock, and count its
// queries and sleeps.

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/internal/schedule"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/thread"
	"github.com/cudactx/cudactx/internal/timer"
)

const us, ms = time.Microsecond, time.Millisecond

// countingClock makes every sleep end late by an eighth of its length, up to oversleep.
type countingClock struct {
	timer.Fake
	oversleep            time.Duration
	pollsKeepProcessor   bool // as on a real clock; fake time then stands still
	direct, parks, polls atomic.Int64
}

func (c *countingClock) Poll(time.Duration) {
	c.polls.Add(1)
	if !c.pollsKeepProcessor {
		time.Sleep(us)
	}
}

func (c *countingClock) NewTimer(kind timer.Kind) timer.Timer {
	if kind == timer.Park {
		return countingTimer{c.Fake.NewTimer(kind), c.oversleep, &c.parks}
	}
	return countingTimer{c.Fake.NewTimer(kind), c.oversleep, &c.direct}
}

type countingTimer struct {
	timer.Timer
	oversleep time.Duration
	sleeps    *atomic.Int64
}

func (t countingTimer) Set(after time.Duration) {
	t.Timer.Set(after + min(max(after, 0)/8, t.oversleep))
}

func (t countingTimer) Wait() {
	t.sleeps.Add(1)
	t.Timer.Wait()
}

type rig struct {
	*Engine
	t          *testing.T
	sim        *cudatest.Sim
	clock      countingClock
	limit      atomic.Int64 // of direct sleeps
	busy       atomic.Bool  // Go's scheduler is
	brief      atomic.Bool  // the permits are only for brief waits
	shim       Shim         // or nil
	owner      chan struct{}
	stop       func()
	queries    *atomic.Int64
	allowances atomic.Int64 // how often one was asked for
	reset      atomic.Bool  // makes Alive fail with errReset
}

var errReset = errors.New("the context was reset")

func (r *rig) alive() error {
	if r.reset.Load() {
		return errReset
	}
	return nil
}

func (r *rig) allowance() allowance {
	r.allowances.Add(1)
	return allowance{int(r.limit.Load()), r.busy.Load(), r.brief.Load()}
}

func inBubble(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	onMachine(t, cudatest.Server(1), test)
}

func onMachine(t *testing.T, machine cudatest.Machine, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, sim: cudatest.New(machine), owner: make(chan struct{})}
		driver := r.sim.Driver()
		Check(t, driver.Init())
		handle := Must(driver.PrimaryCtxRetain(0))(t)
		r.limit.Store(maxDue)
		r.Engine = New(Config{
			Driver: driver, Context: handle, Binding: thread.Bind(driver, handle), Alive: r.alive,
			Shim: func() Shim { return r.shim }, Counters: new(Counters), Clock: &r.clock,
			SleepPermits: &SleepPermits{find: r.allowance},
		})
		r.Prepare()
		r.queries = r.count("cuEventQuery")
		r.stop = sync.OnceFunc(func() {
			close(r.owner)
			r.Stop(r.owner)
		})
		defer func() {
			r.stop()
			r.sim.Finish(0)
			r.Close()
			Equal(t, "permits to sleep", r.SleepPermits.taken.Load(), 0)
			Equal(t, "work counted as due or awaited", r.dueCount.Load()|r.awaitedCount.Load(), 0)
			Equal(t, "permits to mark, and lines", len(r.markPermits.taken)+len(r.markPermits.lines), 0)
			Equal(t, "bound threads", r.sim.BoundThreads(), 0)
		}()
		test(t, r)
	})
}

func (r *rig) count(name string) *atomic.Int64 {
	calls := new(atomic.Int64)
	r.sim.Intercept(func(c cudatest.Call) cuda.Result {
		if c.Name == name {
			calls.Add(1)
		}
		return 0
	})
	return calls
}

// countHandOffs counts the markings that are left to another goroutine, by one waiter at a time.
func (r *rig) countHandOffs() *int {
	count, markNext := new(int), r.goroutines.markNext
	r.goroutines.markNext = func() {
		*count++
		markNext()
	}
	return count
}

// delay makes each call of a driver function take so long.
func (r *rig) delay(name string, length time.Duration) {
	r.sim.Intercept(func(c cudatest.Call) cuda.Result {
		if c.Name == name {
			time.Sleep(length)
		}
		return 0
	})
}

func (r *rig) mark(target Target) Pending {
	return Must(r.Mark(Request{Target: target, Owner: r.owner}))(r.t)
}

// stream returns a new stream with work on it.
func (r *rig) stream(work time.Duration) (stream cuda.Stream) {
	Check(r.t, r.run(func() (err error) {
		stream, err = r.Driver.StreamCreate(cuda.StreamNonBlocking)
		return err
	}))
	Check(r.t, r.sim.Enqueue(stream, work))
	return stream
}

// event returns a new event behind work on a new stream.
func (r *rig) event(work time.Duration) (event cuda.Event) {
	Check(r.t, r.run(func() (err error) {
		event, err = r.Driver.EventCreate(cuda.EventDisableTiming)
		return err
	}))
	Check(r.t, r.Driver.EventRecord(event, r.stream(work)))
	return event
}

func (r *rig) wait(ctx context.Context, target Target) error {
	return r.Wait(ctx, Request{Target: target, Owner: r.owner})
}

// start begins n waits, and returns their results once all are asleep.
func (r *rig) start(n int, target Target) <-chan error {
	results := make(chan error, n)
	for range n {
		go func() { results <- r.wait(r.t.Context(), target) }()
	}
	synctest.Wait()
	return results
}

// cost is what some waits took.
type cost struct {
	took                          time.Duration
	queries, direct, parks, polls int64
}

func (r *rig) measure(fn func()) cost {
	now := func() cost {
		return cost{r.clock.Now(), r.queries.Load(), r.clock.direct.Load(), r.clock.parks.Load(), r.clock.polls.Load()}
	}
	a := now()
	fn()
	b := now()
	return cost{b.took - a.took, b.queries - a.queries, b.direct - a.direct, b.parks - a.parks, b.polls - a.polls}
}

// steady returns the cost of a wait after a run of like ones.
func (r *rig) steady(style schedule.Style, length time.Duration) (last cost) {
	stream := r.stream(0)
	for range 30 {
		Check(r.t, r.sim.Enqueue(stream, length))
		last = r.measure(func() {
			Check(r.t, r.Wait(r.t.Context(), Request{Target: Stream(stream), Style: style, Owner: r.owner}))
		})
	}
	return last
}

// timesOut fails the test unless the wait ends with its deadline, and returns how late.
func (r *rig) timesOut(limit time.Duration, target Target) time.Duration {
	ctx, cancel := context.WithTimeout(r.t.Context(), limit)
	defer cancel()
	return r.measure(func() { Equal(r.t, "result", r.wait(ctx, target), context.DeadlineExceeded) }).took - limit
}
