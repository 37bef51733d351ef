package finder

// This file decides when a process is inspected again, and what is known about a page when it is first found.

import (
	"errors"
	"time"

	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Entry is what a [Tracker] keeps of one process, with or without the driver. The tracker returns the
// same entry for as long as the process keeps its page, so a caller can keep its readings by entry.
type Entry struct {
	// Stat is from the latest refresh at which the process had run.
	Stat procfs.Stat
	// Process is nil if Err says why there is none, which mostly is ErrNoDriver.
	Process *Process
	Err     error
	// Origin says when its page was still empty, and CPUAtOrigin how much CPU time it had used then.
	Origin      Origin
	CPUAtOrigin time.Duration

	// runTime is from just before Stat was read.
	runTime time.Duration
	// inspected is its stat at the latest inspection, and due the time for another even if that stays as it is.
	inspected procfs.Stat
	due       time.Time
}

// Origin is the latest time at which a newly found page is known to have held no counts.
type Origin int

// The origins.
const (
	// UnknownOrigin is for a page that may hold counts of any age: at the first refresh,
	// and for a process that could not be looked into before.
	UnknownOrigin Origin = iota
	// PreviousRefresh is for a process that had no page then, or another one.
	PreviousRefresh
	// ProcessStart is for a process that has started since the previous refresh.
	ProcessStart
)

// maxProfileAge is how long a new title, group or set of cores may go unnoticed. A process is
// also inspected whenever it has become four times as old, since most such changes come as it starts.
const maxProfileAge = 5 * time.Minute

// isAsBefore says that a process without the driver has not run since the previous refresh, as most have not.
func (e *Entry) isAsBefore(runTime time.Duration) bool {
	if e == nil || runTime == 0 {
		return false
	}
	return runTime == e.runTime && errors.Is(e.Err, ErrNoDriver)
}

// needsInspection says whether the process may have loaded the driver, made a page or started another program.
// Its stat tells that, and is much quicker to read than its memory map.
func (e *Entry) needsInspection(now time.Time) bool {
	switch {
	case e.due.IsZero() || e.Stat.Stack != e.inspected.Stack:
		return true
	case e.Process.pageInode() == 0 && e.Stat.MemorySize != e.inspected.MemorySize:
		return true
	case e.Process == nil && e.Stat.CPU == e.inspected.CPU: // it cannot have loaded the driver without running
		return false
	default:
		return now.After(e.due)
	}
}

// isContinuedBy says whether an inspection has found the same page as before, or no page both times.
func (e *Entry) isContinuedBy(fresh *Process) bool {
	return e.Process != nil && fresh != nil && e.Process.pageInode() == fresh.pageInode()
}

// mayHaveHiddenAPage says that the process could not be looked into, so a page that is found now need not be new.
func (e *Entry) mayHaveHiddenAPage() bool {
	if e.Process != nil {
		return e.Process.State == counters.Unknown
	}
	return e.Err != nil && !errors.Is(e.Err, ErrNoDriver)
}

// Close unmaps the page, if there is one.
func (e *Entry) Close() {
	if e.Process != nil {
		e.Process.Close()
	}
}

// pageInode returns 0 for no page, and for no process.
func (p *Process) pageInode() uint64 {
	if p == nil || p.Page == nil {
		return 0
	}
	return p.Page.Inode
}
