// Package timer has the most precise clock and sleep of each platform. Go's own
// timers wake up to a millisecond late in an idle process.
package timer

import "time"

// Kind says what a sleeper keeps while it sleeps.
type Kind bool

const (
	// HoldThread sleeps in a system call. The wake-up bypasses Go's scheduler,
	// which makes it cheaper and more punctual.
	HoldThread Kind = true
	// Park frees the thread, where the platform allows.
	Park Kind = false
)

// Timer is for one sleeper at a time, but Set may be called during a Wait.
type Timer interface {
	// Set replaces the time at which Wait returns, and forgets an earlier expiry.
	Set(after time.Duration)
	// Wait returns when the time last set has come.
	Wait()
	Close()
}

// New never fails: without a descriptor to spare, it falls back on Go's timers.
func New(kind Kind) Timer {
	if t, err := newPrecise(kind); err == nil {
		return t
	}
	return newCoarse()
}

type coarse struct{ timer *time.Timer }

func newCoarse() Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return coarse{t}
}

func (c coarse) Set(after time.Duration) { c.timer.Reset(after) }
func (c coarse) Wait()                   { <-c.timer.C }
func (c coarse) Close()                  { c.timer.Stop() }
