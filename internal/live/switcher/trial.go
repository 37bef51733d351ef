package switcher

import (
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// TrialJob describes the processes of a [HeldJob].
type TrialJob struct {
	PIDs []live.PID
	// Devices are those of the workers' devices whose waits may sleep.
	Devices []counters.Device
	// QueriesSleep says that loops of queries sleep in one of them already.
	QueriesSleep bool
	// LeftOut says why each of the other workers is no part of the trial.
	LeftOut []error
	// SharedQuota is the tightest CPU quota that this process has in common with a worker, in CPUs, or 0.
	SharedQuota float64
}

// ThreadID names a thread of a [HeldJob]: by its worker's place in the PIDs, and its slot in that worker's page.
type ThreadID struct{ Worker, Slot int }

// ThreadProgress is the running totals of one thread.
type ThreadProgress struct {
	Launches uint64
	Waited   time.Duration
}

// Progress is the running totals of a [HeldJob] at one moment.
type Progress struct {
	// Threads holds the threads that have launched anything. The rest is of all the workers together.
	Threads map[ThreadID]ThreadProgress
	CPU     time.Duration
	Totals  counters.Totals
	// Waiting says that a wait is under way.
	Waiting bool
}
