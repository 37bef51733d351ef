package finder

// This file tells the processes that use a GPU from their helpers: launchers, data loaders and the like.

import (
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// gpuUse is what is known of whether a process has used a GPU, from the least to the most.
type gpuUse int

const (
	usedNoGPU      gpuUse = iota
	mayHaveUsedGPU        // it has loaded the driver, and there is no shim in it to tell more
	usedGPU
)

func (p *Process) gpuUse() gpuUse {
	switch {
	case p.OwnsPage() && (len(p.Page.UsedDevices()) > 0 || p.Page.FlagOnly()):
		return usedGPU
	case p.State == "":
		return usedNoGPU
	case p.Mapped.Counters || p.Mapped.Unshared || p.Mapped.Context:
		return usedGPU
	default:
		return mayHaveUsedGPU
	}
}

// NotStarted says that the process runs under the shim, and has used no GPU yet.
func (p *Process) NotStarted() bool { return p.gpuUse() == usedNoGPU }

// helps says that the process has used no GPU while another has. Without the shim, the only sign of using
// one is a context's memory, which not every machine shows. So the lack of that counts only if the other has it.
func (p *Process) helps(other *Process) bool {
	if other.gpuUse() != usedGPU {
		return false
	}
	if p.gpuUse() == mayHaveUsedGPU {
		return other.Mapped.Context
	}
	return p.gpuUse() == usedNoGPU
}

// MarkHelpers finds the processes that have used no GPU, below one that has, or idle above it.
// All of the processes must be from the latest refresh.
func (t *Tracker) MarkHelpers(processes []live.Process) {
	listed := map[live.PID]*live.Process{}
	for i := range processes {
		listed[processes[i].PID] = &processes[i]
	}
	for pid, lower := range listed {
		for generation, parent := 0, t.entries[pid].Stat.Parent; generation < procfs.MaxGenerations && t.entries[parent] != nil; generation++ {
			if upper := listed[parent]; upper != nil {
				below, above := t.entries[pid].Process, t.entries[parent].Process
				lower.Helper = lower.Helper || below.helps(above)
				upper.Helper = upper.Helper || above.helps(below) && upper.Activity.CPU < live.MinBusyCPU
			}
			parent = t.entries[parent].Stat.Parent
		}
	}
}
