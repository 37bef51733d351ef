package tally

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
)

// Sample watches processes for the given time. With no IDs it takes all that the user may inspect and
// that have loaded the driver, and leaves out those that end meanwhile. With IDs it takes their workers,
// and each that cannot be shown is an error, which comes beside the snapshot of the others.
func Sample(ctx context.Context, f *finder.Finder, ids []live.PID, length time.Duration) (*live.Snapshot, error) {
	w := newWatcher(f)
	defer w.Close()
	named := f.NewInspector().Workers(ids)
	w.tracker.Named, w.sampling = named, true
	if _, err := w.Scan(); err != nil {
		return nil, err
	}
	if named == nil || slices.ContainsFunc(named, func(pid live.PID) bool { return w.tracker.Entry(pid).Process != nil }) {
		if err := f.Clock.Sleep(ctx, length); err != nil {
			return nil, err
		}
	}
	snapshot, err := w.Scan()
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, pid := range named {
		if !slices.ContainsFunc(snapshot.Processes, func(p live.Process) bool { return p.PID == pid }) {
			failures = append(failures, f.Proc(pid).Failure(w.whyNotShown(pid)))
		}
	}
	return snapshot, errors.Join(failures...)
}

// whyNotShown says why a named process is missing from the latest scan.
func (w *Watcher) whyNotShown(pid live.PID) error {
	e := w.tracker.Entry(pid)
	if last := w.last[e]; last != nil {
		return cmp.Or(last.err, finder.ErrNoAnswer)
	}
	return cmp.Or(e.Err, finder.ErrNoAnswer)
}
