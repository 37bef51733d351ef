package live

// This file keeps a trial from taking CPU from the job that it measures. The trial polls. On a core of the
// job's, that would slow the periods in which the job spins, and sleeping would seem cheaper than it is.

import (
	"cmp"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/cgroup"
)

// seat is the cores that this process runs on during a trial.
type seat struct {
	jobs []*job
	// own is the cores that this process was given, and current those of them that it has chosen.
	own, current coreSet
	// jobsMayUse is the cores that the jobs are allowed. They mostly use only a few.
	jobsMayUse coreSet
	// cpuBefore is the CPU time of the jobs' threads at the time began.
	cpuBefore map[PID]time.Duration
	began     time.Time
}

func newSeat(jobs []*job) *seat {
	s := &seat{jobs: jobs, own: ownCores(), cpuBefore: map[PID]time.Duration{}, began: time.Now()}
	s.current = s.own
	for _, j := range jobs {
		s.jobsMayUse = s.jobsMayUse.or(j.pid.allowedCores())
		for id, thread := range j.readThreads() {
			s.cpuBefore[id] = thread.cpu
		}
	}
	return s
}

// keepOff counts the caller's core as the job's only if a busy thread wants it just now. One that sleeps there loses nothing.
func (s *seat) keepOff() (wasApart bool) {
	core, used := currentCore(), s.usedCores()
	s.moveTo(cmp.Or(s.own.without(s.jobsMayUse).without(used.busy), s.own.without(used.busy), s.own.without(used.hot), s.own))
	return !used.wanted.has(core)
}

func (s *seat) leave() { s.moveTo(s.own) }

// usedCores is those on which the jobs' threads ran last: the busy threads, the hot ones among
// those, and the busy ones that are ready to run.
type usedCores struct{ busy, hot, wanted coreSet }

// usedCores judges a thread by the whole trial so far, since one that sleeps in this period will spin in another.
func (s *seat) usedCores() (used usedCores) {
	const (
		minCPU = 2 * tick // one tick can be chance
		hotCPU = 0.25     // a thread that always waits, and spins in half of the periods, has twice as much
	)
	for _, j := range s.jobs {
		for id, thread := range j.readThreads() {
			cpu := thread.cpu - s.cpuBefore[id]
			share := cpu.Seconds() / time.Since(s.began).Seconds()
			if cpu < minCPU || share < littleCPU {
				continue
			}
			used.busy.add(thread.core)
			if share >= hotCPU {
				used.hot.add(thread.core)
			}
			if thread.runnable {
				used.wanted.add(thread.core)
			}
		}
	}
	return used
}

// moveTo moves the runtime's threads too, since they wake often while a goroutine polls. If a
// move fails, keepOff goes on reporting that the cores are shared.
func (s *seat) moveTo(cores coreSet) {
	if cores == s.current {
		return
	}
	s.current = cores
	threads := []PID{0} // the calling one
	if procIsOurs() {   // or else /proc has other IDs for them
		threads = self().threads()
	}
	for _, thread := range threads {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_SETAFFINITY, uintptr(thread), unsafe.Sizeof(cores), uintptr(unsafe.Pointer(&cores)))
	}
}

// ownCores does without unix.CPUSet, which holds only 1,024. The call cannot fail with a set of this size.
func ownCores() (cores coreSet) {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, 0, unsafe.Sizeof(cores), uintptr(unsafe.Pointer(&cores)))
	return cores
}

func currentCore() int {
	var core uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0) // which fails only for a wrong address
	return int(core)
}

// sharedQuota returns the tightest quota that this process has in common with one of the jobs, or 0.
func sharedQuota(jobs []*job) (tightest float64) {
	quotasOf := func(pid PID) []cgroup.Quota { return pid.groups().Quotas(os.DirFS("/")) }
	own := quotasOf(self())
	for _, j := range jobs {
		for _, quota := range quotasOf(j.pid) {
			if slices.Contains(own, quota) {
				tightest = min(cmp.Or(tightest, quota.CPUs), quota.CPUs)
			}
		}
	}
	return tightest
}
