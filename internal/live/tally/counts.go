// Package tally adds up what running CUDA processes did and saved: between two scans of the
// machine, or over the lives of this process's descendants.
package tally

import (
	"time"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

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

// State returns the state of the processes as a whole, given the wall time and CPU time that they took.
func (c Counts) State(wall, cpu time.Duration) counters.State {
	if c.FlagOnly {
		return counters.FlagOnly
	}
	return c.Totals.Since(counters.Totals{}, wall, cpu).State()
}
