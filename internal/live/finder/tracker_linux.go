package finder

import (
	"errors"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// Tracker follows a machine's processes from one refresh to the next, and keeps their pages
// mapped. It must be closed. Only one goroutine may use it.
type Tracker struct {
	// Named is the processes to follow, or nil for all.
	Named     []live.PID
	Inspector *Inspector

	finder  *Finder
	entries map[live.PID]*Entry // nil before the first refresh
}

// maxOpenProcesses keeps the mapped pages far below the kernel's usual limit of 65,530 mappings, at which Go would crash.
const maxOpenProcesses = 10_000

var errTooMany = errors.New("too many processes have loaded the driver")

// NewTracker returns a tracker of all processes. It knows none until its first refresh.
func (f *Finder) NewTracker() *Tracker { return &Tracker{Inspector: f.NewInspector(), finder: f} }

// Close unmaps the pages.
func (t *Tracker) Close() {
	for _, e := range t.entries {
		e.Close()
	}
	clear(t.entries)
}

// Entry returns what the latest refresh found out about a process, or nil if it did not look at that one.
func (t *Tracker) Entry(pid live.PID) *Entry { return t.entries[pid] }

// Refresh brings the entries up to date. It returns those of the processes that have the driver, and those
// of the processes that had it and have ended or let go of their page. The caller must close the latter.
func (t *Tracker) Refresh() (current, retired []*Entry, err error) {
	pids := t.Named
	if pids == nil {
		if pids, err = t.finder.PIDs(); err != nil {
			return nil, nil, err
		}
	}
	t.Inspector.beginScan()
	r := refresh{finder: t.finder, inspector: t.Inspector, previous: t.entries, isFirst: t.entries == nil}
	for _, e := range r.previous {
		if e.Process != nil {
			r.open++
		}
	}
	t.entries = make(map[live.PID]*Entry, len(pids))
	for _, pid := range pids {
		e := r.update(pid)
		t.entries[pid] = e
		if e.Process != nil {
			current = append(current, e)
		}
	}
	for _, e := range r.previous {
		if e.Process != nil {
			r.retired = append(r.retired, e)
		}
	}
	markInherited(current, r.retired)
	return current, r.retired, nil
}

// refresh is the state of one call of [Tracker.Refresh].
type refresh struct {
	finder    *Finder
	inspector *Inspector
	isFirst   bool
	// previous holds the entries of the refresh before. That of a CUDA process is taken out when it is found again.
	previous map[live.PID]*Entry
	retired  []*Entry
	// open counts the CUDA processes, for maxOpenProcesses.
	open int
}

// update returns a process's entry, and inspects the process if it may have changed.
func (r *refresh) update(pid live.PID) *Entry {
	proc, e := r.finder.Proc(pid), r.previous[pid]
	runTime := proc.RunTime()
	if e.isAsBefore(runTime) {
		return e
	}
	stat, err := proc.Stat()
	if err != nil {
		return &Entry{Err: err}
	}
	origin := PreviousRefresh
	if e != nil && e.Stat.Started == stat.Started {
		delete(r.previous, pid)
	} else {
		e, origin = new(Entry), ProcessStart
	}
	if r.isFirst || e.mayHaveHiddenAPage() {
		origin = UnknownOrigin
	}
	cpuBefore := e.Stat.CPU
	e.Stat, e.runTime = stat, runTime
	if !e.needsInspection(r.finder.Clock.Now()) {
		return e
	}

	fresh, err := r.inspect(pid, e)
	switch {
	case errors.Is(err, ErrNoAnswer): // the entry stays due, so the next refresh tries again
		if e.Process == nil {
			e.Err = err
		}
		return e
	case e.isContinuedBy(fresh):
		e.Close()
	default:
		r.retire(e)
		e = &Entry{Stat: stat, runTime: runTime, Origin: origin, CPUAtOrigin: cpuBefore}
	}
	e.Process, e.Err = fresh, err
	e.inspected, e.due = stat, r.finder.Clock.Now().Add(min(3*r.finder.Age(stat), maxProfileAge))
	return e
}

// inspect refuses to open one process more than maxOpenProcesses.
func (r *refresh) inspect(pid live.PID, e *Entry) (*Process, error) {
	isNew := e.Process == nil
	if isNew && r.open >= maxOpenProcesses {
		return nil, errTooMany
	}
	fresh, err := r.inspector.Inspect(pid)
	if isNew && fresh != nil {
		r.open++
	}
	return fresh, err
}

// retire keeps a page that its process has let go of, as by exec, for a last reading.
func (r *refresh) retire(e *Entry) {
	if e.Process.pageInode() != 0 {
		r.retired = append(r.retired, e)
	}
}

// Unseen counts the processes that the latest refresh could not look into.
func (t *Tracker) Unseen() live.Unseen {
	rights := t.finder.Rights()
	u := live.Unseen{Hidden: t.Named == nil && rights.OthersHidden, Hint: rights.Hint()}
	for _, e := range t.entries {
		switch {
		case e.Process != nil:
			if procfs.IsRefusal(e.Process.Cause) {
				u.Refused++
			}
		case e.Err == nil || procfs.HasEnded(e.Err) || errors.Is(e.Err, ErrNoDriver): // there is nothing to see
		case procfs.IsRefusal(e.Err):
			u.Refused++
		default:
			u.Unreadable++
		}
	}
	return u
}
