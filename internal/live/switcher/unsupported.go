//go:build !linux

package switcher

import (
	"context"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Set fails, since there is no /proc.
func Set(*finder.Finder, []live.PID, Request) ([]Switch, error) { return nil, finder.ErrUnsupported }

// SetAll fails, since there is no /proc.
func SetAll(*finder.Finder, Request) (Outcome, error) { return Outcome{}, finder.ErrUnsupported }

// HeldJob is a running job that is held for a trial. There is none here.
type HeldJob struct{ TrialJob }

// HoldForTrial fails, since there is no /proc.
func HoldForTrial(context.Context, *finder.Finder, []live.PID) (*HeldJob, error) {
	return nil, finder.ErrUnsupported
}

// Close does nothing.
func (*HeldJob) Close() {}

// Request fails.
func (*HeldJob) Request(counters.Trial) error { return finder.ErrUnsupported }

// Launches returns none.
func (*HeldJob) Launches() uint64 { return 0 }

// LaunchesOf returns none.
func (*HeldJob) LaunchesOf(ThreadID) uint64 { return 0 }

// KeepOff does nothing.
func (*HeldJob) KeepOff() (wasApart bool) { return false }

// Read fails.
func (*HeldJob) Read() (Progress, error) { return Progress{}, finder.ErrUnsupported }
