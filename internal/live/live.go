// Package live holds the types that describe running CUDA processes. The work is done by the packages below it:
//
//   - procfs reads /proc, from a root and with a clock that are passed in.
//   - finder finds the processes that have loaded the driver, and their pages of counters.
//   - tally adds up what they did and saved between two readings.
//   - switcher changes their mode, until further notice or for a trial.
//
// All of it works through /proc alone, so the kernel decides who may see or switch which process,
// and no driver is started. A process may end at any moment, and chooses its own name,
// command line, environment and counters: all of those are handled as untrusted input.
//
// A job is what a user or a scheduler started. It may have many processes, and its workers are those that use a GPU.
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
	Owner
	// Rank is its number among the processes of a parallel job, or nil.
	Rank *int
	// Command is the start of its command line, as raw bytes. It has at least one word.
	Command []string
	// Helper is true for one that has used no GPU, and whose parent or child has: a data loader, or a launcher at rest.
	Helper bool
	State  counters.State
	// Cause is a sentence on why it has no counters that can be read. It is empty if the state says enough.
	Cause    string
	Activity counters.Activity
	// Saved is the cores that its sleeping waits would have kept spinning.
	Saved float64
	// Waiting is how long its oldest wait under way has lasted.
	Waiting time.Duration
	// CPUTime is the running total of all its threads.
	CPUTime time.Duration
	// Hot is nil unless a sample has found a core hot outside its waits.
	Hot *Hot
	// Totals is nil, Devices empty and Queries zero, if it has no counters that can be read.
	Totals  *counters.Totals
	Devices []counters.Device
	Queries counters.Queries
}

// Hot is the CPU that a process burns outside its waits for the GPU.
type Hot struct {
	// Threads are the busiest few, in falling order.
	Threads []Thread
	// Suspect is the library that they probably spin in.
	Suspect Suspect
}

// Suspect is a library that is known to spin outside CUDA. It is a guess from the names of the
// program, its threads and its libraries.
type Suspect int

// The suspects.
const (
	NoSuspect Suspect = iota
	NCCL
	VLLM
	SGLang
	ONNXRuntime
	OpenMP
)

// MinBusyCPU is the share of a core below which a thread or a process counts as idle.
const MinBusyCPU = 0.05

// Thread is one thread of a process. Its name is raw bytes, and its CPU is in cores.
type Thread struct {
	ID   PID
	Name string
	CPU  float64
}

// Snapshot is the result of one sample.
type Snapshot struct {
	// Length is the time that it covers.
	Length time.Duration
	// Processes are in the order of their IDs.
	Processes []Process
	// Saved is the cores saved in all. It is less than the processes' sum where they share
	// fewer cores than that, or a smaller quota. SavedBy divides it among their owners.
	Saved   float64
	SavedBy map[Owner]float64
	Unseen  Unseen
}
