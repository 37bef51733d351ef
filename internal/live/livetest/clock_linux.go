package livetest

import (
	"context"
	"sync"
	"time"

	"github.com/cudactx/cudactx/internal/live/procfs"
)

// Clock is a [procfs.Clock] that stands still until a test advances it. It is safe for concurrent use.
type Clock struct {
	// OnSleep, if it is set, runs in each Sleep: for a sample, between its two readings.
	OnSleep func()

	mu        sync.Mutex // guards the rest
	now       time.Time
	sinceBoot time.Duration
	timers    []timer
}

type timer struct {
	due   time.Time
	fired chan time.Time
}

// NewMachine returns the real /proc with a clock of the test's own. By that clock every process is at least a day old.
func NewMachine() (*procfs.FS, *Clock) {
	c := &Clock{now: time.Unix(1e9, 0), sinceBoot: procfs.SystemClock{}.SinceBoot() + 25*time.Hour}
	return procfs.New("/", c), c
}

// Now returns the made-up time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// SinceBoot returns the made-up time since the machine started.
func (c *Clock) SinceBoot() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sinceBoot
}

// Monotonic is SinceBoot, as on a machine that is never suspended.
func (c *Clock) Monotonic() time.Duration { return c.SinceBoot() }

// SetAge sets SinceBoot so that a process has a given age.
func (c *Clock) SetAge(s procfs.Stat, age time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sinceBoot = s.Started + age
}

// After returns a channel that gets the time once the clock has advanced by a length.
func (c *Clock) After(length time.Duration) <-chan time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := timer{c.now.Add(length), make(chan time.Time, 1)}
	c.timers = append(c.timers, t)
	return t.fired
}

// Sleep advances the clock, and returns at once.
func (c *Clock) Sleep(ctx context.Context, length time.Duration) error {
	if c.OnSleep != nil {
		c.OnSleep()
	}
	c.Advance(length)
	return ctx.Err()
}

// Advance lets time pass, and fires the timers that become due.
func (c *Clock) Advance(length time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now, c.sinceBoot = c.now.Add(length), c.sinceBoot+length
	var pending []timer
	for _, t := range c.timers {
		if t.due.After(c.now) {
			pending = append(pending, t)
		} else {
			t.fired <- c.now
		}
	}
	c.timers = pending
}
