package switcher

// This file keeps a trial from taking CPU from the job that it measures. The trial polls. On a core of the
// job's, that would slow the periods in which the job spins, and sleeping would seem cheaper than it is.

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// placement is the cores that this process runs on during a trial.
type placement struct {
	fs      *procfs.FS
	workers []procfs.Proc
	// own is the cores that this process was given, and current those of them that it has chosen.
	own, current procfs.CoreSet
	// workersMayUse is the cores that the workers are allowed. They mostly use only a few.
	workersMayUse procfs.CoreSet
	// cpuBefore is the CPU time of the workers' threads at the time began.
	cpuBefore map[live.PID]time.Duration
	began     time.Time
}

func newPlacement(fs *procfs.FS, workers []procfs.Proc) *placement {
	p := &placement{fs: fs, workers: workers, own: ownCores(), cpuBefore: map[live.PID]time.Duration{}, began: fs.Clock.Now()}
	p.current = p.own
	for _, w := range workers {
		p.workersMayUse = p.workersMayUse.Or(w.AllowedCores())
		for id, thread := range w.ThreadStats() {
			p.cpuBefore[id] = thread.CPU
		}
	}
	return p
}

// keepOff moves this process to the cores that the job uses least, and says whether the caller was off the job's cores before.
// A core counts as the job's only if a busy thread wants it just now, since one that sleeps there loses nothing.
func (p *placement) keepOff() (wasApart bool) {
	core, used := currentCore(), p.usedCores()
	p.moveTo(cmp.Or(p.own.Without(p.workersMayUse).Without(used.busy), p.own.Without(used.busy), p.own.Without(used.hot), p.own))
	return !used.wanted.Has(core)
}

// restore puts this process back on the cores that it was given.
func (p *placement) restore() { p.moveTo(p.own) }

// usedCores is the cores on which the workers' threads ran last: the busy threads, the hot ones among
// those, and the busy ones that are ready to run.
type usedCores struct{ busy, hot, wanted procfs.CoreSet }

// usedCores judges a thread by the whole trial so far, since one that sleeps in this period will spin in another.
func (p *placement) usedCores() (used usedCores) {
	const (
		minCPU = 2 * procfs.Tick // one tick can be chance
		hotCPU = 0.25            // a thread that always waits, and spins in half of the periods, has twice as much
	)
	for _, w := range p.workers {
		for id, thread := range w.ThreadStats() {
			cpu := thread.CPU - p.cpuBefore[id]
			share := cpu.Seconds() / p.fs.Clock.Now().Sub(p.began).Seconds()
			if cpu < minCPU || share < live.MinBusyCPU {
				continue
			}
			used.busy.Add(thread.Core)
			if share >= hotCPU {
				used.hot.Add(thread.Core)
			}
			if thread.Runnable {
				used.wanted.Add(thread.Core)
			}
		}
	}
	return used
}

// moveTo moves the runtime's threads too, since they wake often while a goroutine polls. If a
// move fails, keepOff goes on reporting that the cores are shared.
func (p *placement) moveTo(cores procfs.CoreSet) {
	if cores == p.current {
		return
	}
	p.current = cores
	threads := []live.PID{0} // the calling one
	if p.fs.IsOurs() {       // or else /proc has other IDs for them
		threads = p.fs.Self().Threads()
	}
	for _, thread := range threads {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_SETAFFINITY, uintptr(thread), unsafe.Sizeof(cores), uintptr(unsafe.Pointer(&cores)))
	}
}

// ownCores returns the calling thread's cores. It does without unix.CPUSet, which holds only 1,024.
// The call cannot fail with a set of this size.
func ownCores() (cores procfs.CoreSet) {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, 0, unsafe.Sizeof(cores), uintptr(unsafe.Pointer(&cores)))
	return cores
}

func currentCore() int {
	var core uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0) // which fails only for a wrong address
	return int(core)
}

// sharedQuota returns the tightest quota that this process has in common with one of the workers, or 0.
func sharedQuota(fs *procfs.FS, workers []procfs.Proc) (tightest float64) {
	own := fs.Quotas(fs.Self().Groups())
	for _, w := range workers {
		for _, quota := range fs.Quotas(w.Groups()) {
			if slices.Contains(own, quota) {
				tightest = min(cmp.Or(tightest, quota.CPUs), quota.CPUs)
			}
		}
	}
	return tightest
}
