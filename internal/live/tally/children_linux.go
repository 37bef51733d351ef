package tally

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// OwnCounts returns the counts of this process, and fails if it has no page.
func OwnCounts(machine *finder.Finder) (c Counts, err error) {
	p, err := machine.Self().OpenPage(procfs.ReadOnly)
	if err == nil {
		c.take(p)
	}
	return c, err
}

// take adds a page, and closes it.
func (c *Counts) take(p *procfs.Page) {
	*c = c.Plus(Counts{1, p.TotalsNow(), p.FlagOnly()})
	p.Close()
}

// FollowChildren watches the processes that this one starts from now on, and their
// descendants, until stop is called. That returns their final counts, also of those that were
// killed, since a mapped page outlives its process.
//
// It has to see a page while the process lives, and looks every few milliseconds. Making and
// ending a CUDA context takes much longer than that.
func FollowChildren(machine *finder.Finder) (stop func() Counts) {
	const (
		minInterval, maxInterval = time.Millisecond, 25 * time.Millisecond
		// The interval is a twentieth of the time so far, and twenty times the CPU that a look takes,
		// so that a short program is seen and a long one is not disturbed.
		ratio = 20
	)
	f, clock := newFamily(machine.FS), machine.Clock
	stopping, counts := make(chan struct{}), make(chan Counts)
	go func() {
		for began := clock.Now(); ; {
			cost := cpuTimeOf(f.look)
			select {
			case <-clock.After(max(minInterval, min(clock.Now().Sub(began)/ratio, maxInterval), ratio*cost)):
			case <-stopping:
				f.forgetAllBut(nil)
				counts <- f.counts
				return
			}
		}
	}()
	return func() Counts {
		close(stopping)
		return <-counts
	}
}

// cpuTimeOf runs a function, and returns the CPU time that it took. The time on the clock
// would also hold a wait for a core, which on a busy machine can be far longer.
func cpuTimeOf(run func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := procfs.ClockTime(unix.CLOCK_THREAD_CPUTIME_ID)
	run()
	return procfs.ClockTime(unix.CLOCK_THREAD_CPUTIME_ID) - before
}

// family is what FollowChildren has found so far. Only its goroutine uses it.
type family struct {
	fs     *procfs.FS
	known  map[live.PID]*relative // every process that was there at the last look
	taken  map[uint64]bool        // the inodes of the pages found, since a child may hold its parent's
	counts Counts                 // of the descendants that have ended
}

type relative struct {
	descendant bool
	page       *procfs.Page
}

// newFamily notes that none of the processes that exist now is a descendant.
func newFamily(fs *procfs.FS) *family {
	f := &family{fs: fs, known: map[live.PID]*relative{}, taken: map[uint64]bool{}}
	existing, _ := fs.PIDs() // without /proc, nothing is found
	for _, pid := range existing {
		f.known[pid] = &relative{}
	}
	return f
}

// look maps the pages that descendants have made since the last look.
func (f *family) look() {
	pids, err := f.fs.PIDs()
	if err != nil {
		return
	}
	present := make(map[live.PID]bool, len(pids))
	for _, pid := range pids {
		present[pid] = true
		r := f.relative(pid)
		if !r.descendant || r.page != nil {
			continue
		}
		p, err := f.fs.Proc(pid).OpenPage(procfs.ReadOnly)
		switch {
		case err != nil: // it may make one later
		case f.taken[p.Inode]:
			p.Close()
		default:
			r.page, f.taken[p.Inode] = p, true
		}
	}
	f.forgetAllBut(present)
}

// relative finds out, once, whether a process is a descendant. One whose parent has ended
// already is still known by its session, if a descendant leads that.
func (f *family) relative(pid live.PID) *relative {
	if r := f.known[pid]; r != nil {
		return r
	}
	r := new(relative)
	f.known[pid] = r
	if s, err := f.fs.Proc(pid).Stat(); err == nil {
		r.descendant = s.Parent == f.fs.Self().PID || f.relative(s.Parent).descendant || f.relative(s.Session).descendant
	}
	return r
}

// forgetAllBut counts the pages of the other processes as final, and frees their IDs for reuse.
func (f *family) forgetAllBut(present map[live.PID]bool) {
	for pid, r := range f.known {
		if present[pid] {
			continue
		}
		if r.page != nil {
			f.counts.take(r.page)
		}
		delete(f.known, pid)
	}
}
