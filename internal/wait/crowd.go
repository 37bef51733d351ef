package wait

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cudactx/cudactx/internal/timer"
)

// longestHandBack is how long waiters may take to wake each other, before the rest
// are woken at once.
const longestHandBack = 250 * time.Microsecond

// crowd is one goroutine that looks for all the waiters without a seat. It runs
// only while there are any.
type crowd struct {
	engine *Engine

	mu       sync.Mutex
	helper   helper
	arrivals []member
	leavers  []member // see handBackNext
	timer    timer.Timer
	wakeAt   time.Duration // 0 while awake

	members []member // belongs to the goroutine
}

type member struct {
	*waiter
	due time.Duration // on timer.Now
	err error
}

func (c *crowd) init(e *Engine) { c.engine, c.helper = e, newHelper(&e.helpers, c.serveAll) }

func (c *crowd) close() {
	if c.timer != nil {
		c.timer.Close()
	}
}

// await lends w to the crowd until its work is done, it can park, or it is
// interrupted.
func (c *crowd) await(ctx context.Context, stop <-chan struct{}, w *waiter) (err error) {
	before := w.elapsed()
	arrival := member{waiter: w, due: c.due(w)}
	w.leaving.Store(false)
	c.mu.Lock()
	c.arrivals = append(c.arrivals, arrival)
	c.wakeBy(arrival.due)
	c.helper.start()
	c.mu.Unlock()

	select {
	case err = <-w.returned:
	case <-ctx.Done():
		err = c.recall(w)
	case <-stop:
		err = c.recall(w)
	}
	c.mu.Lock()
	c.handBackNext()
	c.mu.Unlock()
	if !w.style.polls() {
		w.asleep += w.elapsed() - before
	}
	return err
}

func (c *crowd) recall(w *waiter) error {
	w.leaving.Store(true)
	c.mu.Lock()
	c.wakeBy(timer.Now())
	c.mu.Unlock()
	return <-w.returned
}

// handBackNext wakes one waiter, which wakes the next in turn. Woken all at once
// they would each rouse a thread, only to queue for the driver's lock. It needs c.mu.
func (c *crowd) handBackNext() {
	if len(c.leavers) > 0 {
		c.leavers[0].returned <- c.leavers[0].err
		c.leavers = slices.Delete(c.leavers, 0, 1)
	}
}

// handBackAll needs c.mu.
func (c *crowd) handBackAll() {
	for _, m := range c.leavers {
		m.returned <- m.err
	}
	c.leavers = c.leavers[:0]
}

// wakeBy needs c.mu.
func (c *crowd) wakeBy(due time.Duration) {
	if due < c.wakeAt {
		c.wakeAt = due
		c.timer.Set(due - timer.Now())
	}
}

func (c *crowd) due(w *waiter) time.Duration {
	if w.style.polls() {
		return 0
	}
	return w.plan().Shared(w.start, w.span.Busy, int(c.engine.waiting.Load()))
}

func (c *crowd) serveAll() {
	for c.sleep() {
		c.sweep()
	}
}

// sleep admits the arrivals and waits until a look is due. It returns false, and
// the goroutine must then touch nothing more, if nobody is left.
func (c *crowd) sleep() bool {
	c.mu.Lock()
	c.admit()
	if len(c.members) == 0 {
		c.handBackAll()
		if cap(c.members) > mostIdle {
			c.members, c.arrivals, c.leavers = nil, nil, nil
		}
		c.helper.running = false
		c.mu.Unlock()
		return false
	}
	due := time.Duration(math.MaxInt64)
	if len(c.leavers) > 0 {
		c.handBackNext()
		due = timer.Now() + longestHandBack
	}
	for _, m := range c.members {
		if due = min(due, m.due); m.leaving.Load() {
			due = 0
		}
	}
	nap := due - timer.Now()
	if nap <= 0 {
		c.handBackAll()
		c.mu.Unlock()
		runtime.Gosched() // to the waiters just woken
		return true
	}
	if c.timer == nil {
		c.timer = timer.New(timer.Park)
	}
	c.wakeAt = due
	c.timer.Set(nap)
	c.mu.Unlock()

	c.timer.Wait()

	c.mu.Lock()
	c.wakeAt = 0
	c.handBackAll()
	c.admit()
	c.mu.Unlock()
	return true
}

// admit needs c.mu.
func (c *crowd) admit() {
	c.members = append(c.members, c.arrivals...)
	c.arrivals = c.arrivals[:0]
}

// sweep looks at the work that is due, and picks out the waiters that are through.
func (c *crowd) sweep() {
	now := timer.Now()
	failure := c.engine.run(func() error {
		for i := range c.members {
			if m := &c.members[i]; m.due <= now {
				m.err = m.look()
				m.due = c.due(m.waiter)
			}
		}
		return nil
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	staying := c.members[:0]
	for _, m := range c.members {
		if m.err == nil {
			m.err = failure
		}
		if m.err != nil || m.done || m.leaving.Load() || m.canPark() {
			c.leavers = append(c.leavers, m)
		} else {
			staying = append(staying, m)
		}
	}
	c.members = staying
}
