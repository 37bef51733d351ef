package wait

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// allowanceLife is how long an allowance is trusted. Finding it out takes the scheduler's lock.
const allowanceLife = 10 * time.Millisecond

// allowance is how many waiters may sleep directly.
type allowance struct {
	limit int
	// busy is true while goroutines are queuing for Go's processors. A goroutine that
	// parks or yields then gets its processor back only after about 10 ms.
	busy bool
	// brief is true if no processor can be spared. One waiter may then keep its own, as any goroutine
	// that computes does, for a wait so short that handing it to the poller would cost more.
	brief bool
}

// SleepPermits limits direct sleeps. Go does not know that a thread in a system call is
// asleep, so each one keeps a processor from other goroutines, for up to about 20 ms.
// It is safe for concurrent use.
type SleepPermits struct {
	find func() allowance // never called twice at once

	finding      sync.Mutex   // held while find runs
	expiry       atomic.Int64 // of limit, busy and brief, on the engines' clock
	limit, taken atomic.Int32
	busy, brief  atomic.Bool
}

// ProcessPermits is shared by all engines on the system's clock.
var ProcessPermits = &SleepPermits{find: askScheduler}

// FixedPermits returns permits with a fixed limit. They are for a fake clock, on which sleeping keeps no processor.
func FixedPermits() *SleepPermits {
	return &SleepPermits{find: func() allowance { return allowance{limit: maxDue} }}
}

// goroutineCounts is askScheduler's buffer.
var goroutineCounts = [...]metrics.Sample{
	{Name: "/sched/goroutines/running:goroutines"},
	{Name: "/sched/goroutines/runnable:goroutines"},
}

func askScheduler() allowance {
	processors := runtime.GOMAXPROCS(0)
	metrics.Read(goroutineCounts[:])
	running, queuing := goroutineCounts[0].Value, goroutineCounts[1].Value
	if running.Kind() != metrics.KindUint64 { // before Go 1.26, take only what even a busy scheduler allows
		return allowance{limit: processors / 4}.atLeastBrief()
	}
	return allowanceFor(processors, int(running.Uint64()), int(queuing.Uint64()))
}

// allowanceFor gives direct sleepers up to half of the processors, as long as one stays
// idle for other goroutines. When goroutines are queuing already, the poller would queue
// behind them, so the sleepers may keep a quarter. Where that leaves none, one may be brief. running includes the caller.
func allowanceFor(processors, running, queuing int) allowance {
	spare, quarter := processors-running, processors/4
	if spare < quarter && queuing > 0 {
		return allowance{limit: quarter, busy: true}
	}
	return allowance{limit: min(spare, processors/2)}.atLeastBrief()
}

func (a allowance) atLeastBrief() allowance {
	if a.limit <= 0 {
		return allowance{limit: 1, brief: true}
	}
	return a
}

// refresh finds the allowance anew if it has expired, unless another goroutine is doing so.
func (p *SleepPermits) refresh(now time.Duration) {
	if int64(now) < p.expiry.Load() {
		return
	}
	locked := p.finding.TryLock()
	if !locked {
		return
	}
	defer p.finding.Unlock()
	found := p.find()
	p.limit.Store(int32(found.limit))
	p.busy.Store(found.busy)
	p.brief.Store(found.brief)
	p.expiry.Store(int64(now + allowanceLife))
}

// take reports whether it got a permit, which giveBack must then return. The second
// half of the permits is kept for work that is due.
func (p *SleepPermits) take(due bool) bool {
	limit := p.limit.Load()
	if !due {
		limit -= limit / 2
	}
	taken := p.taken.Add(1)
	if taken > limit {
		p.giveBack()
	}
	return taken <= limit
}

func (p *SleepPermits) giveBack() { p.taken.Add(-1) }

func (p *SleepPermits) available() bool { return p.taken.Load() < p.limit.Load() }

// overdrawn is true when the limit has sunk below the permits that are out.
func (p *SleepPermits) overdrawn() bool { return p.taken.Load() > p.limit.Load() }
