//go:build !linux

package tally

import (
	"context"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
)

// Sample fails, since there is no /proc.
func Sample(context.Context, *finder.Finder, []live.PID, time.Duration) (*live.Snapshot, error) {
	return nil, finder.ErrUnsupported
}

// Watcher finds nothing, since there is no /proc.
type Watcher struct{}

// Watch fails, since there is no /proc.
func Watch(*finder.Finder) (*Watcher, error) { return nil, finder.ErrUnsupported }

// Scan fails, since there is no /proc.
func (*Watcher) Scan() (*live.Snapshot, error) { return nil, finder.ErrUnsupported }

// Close does nothing.
func (*Watcher) Close() {}

// OwnCounts fails, since there is no shim.
func OwnCounts(*finder.Finder) (Counts, error) { return Counts{}, finder.ErrUnsupported }

// FollowChildren finds nothing, since there is no shim.
func FollowChildren(*finder.Finder) (stop func() Counts) { return func() Counts { return Counts{} } }
