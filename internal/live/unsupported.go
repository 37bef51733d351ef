//go:build !linux

package live

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errUnsupported = fmt.Errorf("running processes can be inspected on Linux alone: %w", errors.ErrUnsupported)

// Sample fails, since there is no /proc.
func Sample(context.Context, []PID, time.Duration) (*Snapshot, error) { return nil, errUnsupported }

// Set fails, since there is no /proc.
func Set([]PID, Request) ([]Switch, error) { return nil, errUnsupported }

// SetAll fails, since there is no /proc.
func SetAll(Request) (Outcome, error) { return Outcome{}, errUnsupported }

// Watcher finds nothing, since there is no /proc.
type Watcher struct{}

// Watch fails, since there is no /proc.
func Watch() (*Watcher, error) { return nil, errUnsupported }

// Scan fails, since there is no /proc.
func (*Watcher) Scan() (*Snapshot, error) { return nil, errUnsupported }

// Close does nothing.
func (*Watcher) Close() {}

// OwnCounts fails, since there is no shim.
func OwnCounts() (Counts, error) { return Counts{}, errUnsupported }

// FollowChildren finds nothing, since there is no shim.
func FollowChildren() (stop func() Counts) { return func() Counts { return Counts{} } }

// ProcessesArePrivate is false, since there is no /proc.
func ProcessesArePrivate() bool { return false }
