package procfs

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// Clock tells the time to everything that reads a machine's processes.
type Clock interface {
	Now() time.Time
	// SinceBoot is the time on the clock by which /proc gives the start of a process.
	SinceBoot() time.Duration
	// Monotonic is the time on the clock by which the shim stamps its waits.
	Monotonic() time.Duration
	// After is [time.After], for timeouts.
	After(time.Duration) <-chan time.Time
	// Sleep lets the time pass, or returns the context's error as soon as that ends.
	Sleep(context.Context, time.Duration) error
}

// SystemClock is the machine's real clock.
type SystemClock struct{}

// Now is [time.Now].
func (SystemClock) Now() time.Time { return time.Now() }

// SinceBoot reads CLOCK_BOOTTIME.
func (SystemClock) SinceBoot() time.Duration { return ClockTime(unix.CLOCK_BOOTTIME) }

// Monotonic reads the coarse clock, so that it is no finer than the coarsest stamps in a page.
func (SystemClock) Monotonic() time.Duration { return ClockTime(unix.CLOCK_MONOTONIC_COARSE) }

// After is [time.After].
func (SystemClock) After(length time.Duration) <-chan time.Time { return time.After(length) }

// Sleep returns when the time has passed or the context has ended.
func (SystemClock) Sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ClockTime reads one of the kernel's clocks. It returns 0 for a clock that does not exist.
func ClockTime(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano())
}
