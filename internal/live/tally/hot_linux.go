package tally

// This file names the threads that keep a core hot outside the waits, and the library that they probably spin in.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
)

// hotThreads returns nil if the readings have no thread that stands out.
func hotThreads(p *finder.Process, first, second reading) *live.Hot {
	if first.byThread == nil {
		return nil
	}
	var threads []live.Thread
	for id, s := range second.byThread {
		cpu := (s.CPU - first.byThread[id].CPU).Seconds() / second.at.Sub(first.at).Seconds()
		threads = append(threads, live.Thread{ID: id, Name: s.Name, CPU: cpu})
	}
	if threads = busiest(threads); len(threads) == 0 {
		return nil
	}
	return &live.Hot{Threads: threads, Suspect: suspect(p, second.byThread[p.PID].Name, threads)}
}

// busiest returns the few threads that use the most CPU, and leaves out idle ones.
func busiest(threads []live.Thread) []live.Thread {
	const maxNamed = 3
	threads = slices.DeleteFunc(threads, func(t live.Thread) bool { return t.CPU < live.MinBusyCPU })
	slices.SortFunc(threads, func(a, b live.Thread) int { return cmp.Or(cmp.Compare(b.CPU, a.CPU), cmp.Compare(a.ID, b.ID)) })
	return threads[:min(len(threads), maxNamed)]
}

// suspect guesses where the hot threads spin. It proves nothing, since most threads have only their process's name.
func suspect(p *finder.Process, mainName string, hot []live.Thread) live.Suspect {
	names := strings.Join(live.ShortCommand(p.Words), " ")
	for _, t := range hot {
		names += " " + t.Name
	}
	names = strings.ToLower(names)
	// A pool's threads have the name of the one that started them, unless the library names them.
	mayBeInPool := func(t live.Thread) bool {
		return t.ID != p.PID && (t.Name == mainName || strings.HasPrefix(t.Name, "omp") || strings.HasPrefix(t.Name, "openmp"))
	}
	switch {
	case strings.Contains(names, "nccl"):
		return live.NCCL
	case strings.Contains(names, "vllm"):
		return live.VLLM
	case strings.Contains(names, "sglang"):
		return live.SGLang
	case p.Mapped.ONNXRuntime:
		return live.ONNXRuntime
	case p.Mapped.OpenMP && !p.PassiveOpenMP && slices.ContainsFunc(hot, mayBeInPool):
		return live.OpenMP
	default:
		return live.NoSuspect
	}
}
