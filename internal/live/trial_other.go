//go:build !linux

package live

import (
	"context"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Subject is a running job that is held for a trial. There is none here.
type Subject struct{ TrialJob }

// HoldForTrial fails, since there is no /proc.
func HoldForTrial(context.Context, []PID) (*Subject, error) { return nil, errUnsupported }

// Close does nothing.
func (*Subject) Close() {}

// Request fails.
func (*Subject) Request(counters.Trial) error { return errUnsupported }

// Launches returns none.
func (*Subject) Launches() uint64 { return 0 }

// LaunchesOf returns none.
func (*Subject) LaunchesOf(ThreadID) uint64 { return 0 }

// KeepOff does nothing.
func (*Subject) KeepOff() (wasApart bool) { return false }

// Read fails.
func (*Subject) Read() (Progress, error) { return Progress{}, errUnsupported }
