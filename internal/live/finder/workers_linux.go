package finder

import (
	"errors"
	"slices"
	"sync"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// Workers returns the processes that some IDs stand for, each once and in order. The ID of a process
// that has used no GPU, such as torchrun's or a shell's, stands for its descendants that have. The ID
// of a thread stands for its process. Any other stands for itself. Processes that cannot be
// inspected are returned too, so that whoever opens them next can say why.
func (in *Inspector) Workers(ids []live.PID) []live.PID {
	children := sync.OnceValue(in.finder.childrenByParent) // only a launcher needs them
	var all []live.PID
	for _, id := range ids {
		pid, seen := in.finder.Proc(id).Leader().PID, seenPages{}
		own, ownKnown := in.gpuUse(pid, seen)
		var workers, unknown []live.PID
		if own != usedGPU {
			for _, descendant := range descendants(pid, children()) {
				if use, known := in.gpuUse(descendant, seen); !known {
					unknown = append(unknown, descendant)
				} else if use > own {
					workers = append(workers, descendant)
				}
			}
		}
		switch {
		case !ownKnown: // one error tells of all that is hidden below it
			all = append(all, pid)
		case len(workers) == 0 && (own != usedNoGPU || len(unknown) == 0):
			all = append(append(all, pid), unknown...)
		default:
			all = append(all, unknown...)
		}
		all = append(all, workers...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// gpuUse says what a process has done with a GPU. That is not known if it cannot be inspected.
func (in *Inspector) gpuUse(pid live.PID, seen seenPages) (use gpuUse, known bool) {
	p, err := in.Inspect(pid)
	switch {
	case procfs.HasEnded(err) || errors.Is(err, ErrNoDriver):
		return usedNoGPU, true
	case err != nil:
		return mayHaveUsedGPU, false
	}
	defer p.Close()
	seen.add(p)
	return p.gpuUse(), true
}

func (f *Finder) childrenByParent() map[live.PID][]live.PID {
	children := map[live.PID][]live.PID{}
	pids, _ := f.PIDs() // without /proc, there are none
	for _, pid := range pids {
		if s, err := f.Proc(pid).Stat(); err == nil {
			children[s.Parent] = append(children[s.Parent], pid)
		}
	}
	return children
}

// descendants returns each parent before its children.
func descendants(root live.PID, children map[live.PID][]live.PID) []live.PID {
	all := []live.PID{root}
	for i := 0; i < len(all); i++ {
		for _, child := range children[all[i]] {
			if child != root { // a reused ID could close a circle
				all = append(all, child)
			}
		}
	}
	return all[1:]
}
