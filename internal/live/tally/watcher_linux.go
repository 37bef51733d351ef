package tally

import (
	"cmp"
	"slices"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// Watcher adds up what a machine's processes do from scan to scan. Their pages stay mapped, so it also
// learns what a process saved between the last scan and its end. Only one goroutine may use it.
type Watcher struct {
	tracker *finder.Tracker
	clock   procfs.Clock
	// sampling is for [Sample]. It makes the watcher name hot threads, and leave out what ended processes saved.
	sampling bool
	users    userNames
	// last holds each process's reading from the previous scan, which was made at scannedAt.
	last      map[*finder.Entry]*reading
	scannedAt time.Time
}

// Watch makes a first scan, from which the next one counts. The watcher must be closed.
func Watch(f *finder.Finder) (*Watcher, error) {
	w := newWatcher(f)
	_, err := w.Scan()
	return w, err
}

func newWatcher(f *finder.Finder) *Watcher {
	return &Watcher{tracker: f.NewTracker(), clock: f.Clock, users: userNames{}}
}

// Close unmaps the pages.
func (w *Watcher) Close() { w.tracker.Close() }

// Scan returns what happened since the previous scan. Its savings include those of processes that have ended since.
func (w *Watcher) Scan() (*live.Snapshot, error) {
	// The slow parts come first, so that the readings are made together.
	entries, retired, err := w.tracker.Refresh()
	if err != nil {
		return nil, err
	}
	if !w.sampling {
		entries = append(entries, retired...)
	}
	users := map[procfs.UserID]bool{}
	for _, e := range entries {
		users[e.Process.UserID] = true
	}
	w.users.update(users, w.clock.Now())

	now := w.clock.Now()
	s := &live.Snapshot{Length: now.Sub(w.scannedAt), Unseen: w.tracker.Unseen()}
	w.readAll(entries, s)
	w.scannedAt = now
	w.tracker.MarkHelpers(s.Processes)
	for _, e := range retired {
		e.Close()
	}
	return s, nil
}

// readAll gives the snapshot its processes and savings.
func (w *Watcher) readAll(entries []*finder.Entry, s *live.Snapshot) {
	var claims []*claim
	readings := make(map[*finder.Entry]*reading, len(entries))
	for _, e := range entries {
		p, first := e.Process, w.previousReading(e)
		second := read(p, w.clock)
		if w.sampling {
			second.byThread = p.ThreadStats()
		}
		readings[e] = &second
		if first == nil {
			s.Unseen.Unreadable++ // at the previous scan, so there is nothing to compare with
			continue
		}
		if w.sampling && second.err != nil {
			continue
		}
		owner := live.Owner{User: w.users.name(p.UserID), Job: p.JobID}
		if p.OwnsPage() {
			part := min(1, p.Age().Seconds()/s.Length.Seconds()) // less for one that has started since the previous scan
			claims = append(claims, &claim{owner, &p.Limits, part * saved(&p.Limits, *first, second)})
		}
		if second.err == nil && w.tracker.Entry(p.PID) == e {
			s.Processes = append(s.Processes, describe(p, owner, *first, second))
		}
	}
	w.last = readings
	s.Saved, s.SavedBy = share(claims)
	slices.SortFunc(s.Processes, func(a, b live.Process) int { return cmp.Compare(a.PID, b.PID) })
}

// previousReading returns what a process's new reading is compared with. For a newly found page that is
// a reading without any counts, or nil if the page may hold savings of any age.
func (w *Watcher) previousReading(e *finder.Entry) *reading {
	if last := w.last[e]; last != nil {
		return last
	}
	switch e.Origin {
	case finder.PreviousRefresh:
		return &reading{at: w.scannedAt, cpu: e.CPUAtOrigin, threads: e.Stat.Threads}
	case finder.ProcessStart:
		return &reading{at: w.clock.Now().Add(-e.Process.Age()), threads: e.Stat.Threads}
	default:
		return nil
	}
}
