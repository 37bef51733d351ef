// Package live finds the processes that have loaded the CUDA driver, reads the shim's
// counters in them, names their state and switches their mode.
//
// It works through /proc alone, so the kernel decides who may see or switch which process,
// and no driver is started. A process may end at any moment, and chooses its own name,
// command line, environment and counters: all of those are handled as untrusted input.
package live

import (
	"time"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// PID is a process's ID, as /proc shows it.
type PID int

// Process is what a sample found out about one process.
type Process struct {
	PID PID
	// Command is the start of its command line, as raw bytes. It has at least one word.
	Command []string
	State   counters.State
	// Advice is the state's sentence, or the cause of an unknown state. It is empty if no action is needed.
	Advice   string
	Activity counters.Activity
	// Saved is the cores that its sleeping waits would have kept spinning.
	Saved float64
	// CPUTime is the running total of all its threads.
	CPUTime time.Duration
	// Totals is nil, and Devices empty, if it has no counters that can be read.
	Totals  *counters.Totals
	Devices []counters.Device
}

// Snapshot is the result of one sample.
type Snapshot struct {
	// Processes are in the order of their IDs.
	Processes []Process
	// Saved is the sum of their savings, up to the number of cores that they may run on.
	Saved float64
}

// Counts is what the pages of some processes hold together.
type Counts struct {
	Processes int
	Totals    counters.Totals
	// FlagOnly is true if the shim could not redirect the driver in one of them.
	FlagOnly bool
}

// Plus returns the counts of two sets of processes together.
func (c Counts) Plus(other Counts) Counts {
	return Counts{c.Processes + other.Processes, c.Totals.Plus(other.Totals), c.FlagOnly || other.FlagOnly}
}

// State names that of the processes as a whole, given the wall time and CPU time that they took.
func (c Counts) State(wall, cpu time.Duration) counters.State {
	if c.FlagOnly {
		return counters.FlagOnly
	}
	return c.Totals.Since(counters.Totals{}, wall, cpu).State()
}
