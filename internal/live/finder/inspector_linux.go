package finder

import (
	"errors"
	"sync"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// ErrNoAnswer says that an [Inspector] has given up on a process, for now.
var ErrNoAnswer = errors.New("/proc gives no answer about it, as when it is stuck in the kernel")

// Inspector opens processes, and keeps one process or one user from holding up the others. Reading
// a process's memory map, command line or environment waits for a lock, which a process that
// hangs in a driver or a file system can hold for ever. Only one goroutine may use it.
type Inspector struct {
	// Open is [Open] or [OpenForWriting].
	Open func(procfs.Proc) (*Process, error)
	// TriesAll lifts the limits on each user, for processes that the reader has asked for by their IDs.
	TriesAll bool

	finder *Finder
	// spent is the time that each user's processes have taken in this scan.
	spent map[procfs.UserID]time.Duration
}

// InspectTimeout is how long one process is waited for.
const InspectTimeout = 2 * time.Second

// maxOverdue is how many reads of one user's processes may be overdue, and how many times the
// timeout that user may take of one scan. Beyond either, the user's other processes wait for a later scan.
const maxOverdue = 8

// NewInspector returns an inspector that opens processes for reading.
func (f *Finder) NewInspector() *Inspector {
	return &Inspector{Open: Open, finder: f, spent: map[procfs.UserID]time.Duration{}}
}

func (in *Inspector) beginScan() { clear(in.spent) }

// Inspect returns a process, which must be closed. It returns [ErrNoAnswer] rather than wait past the timeout.
func (in *Inspector) Inspect(pid live.PID) (*Process, error) {
	proc, clock, overdue := in.finder.Proc(pid), in.finder.Clock, in.finder.overdue
	user, err := proc.User()
	if err != nil {
		return nil, err
	}
	if !in.mayTry(pid, user) {
		return nil, ErrNoAnswer
	}
	type answer struct {
		process *Process
		err     error
	}
	answers, givenUp := make(chan answer), make(chan struct{})
	began, timeout := clock.Now(), clock.After(InspectTimeout)
	defer func() { in.spent[user] += clock.Now().Sub(began) }()
	go func() {
		p, err := in.Open(proc)
		select {
		case answers <- answer{p, err}:
		case <-givenUp:
			if p != nil {
				p.Close()
			}
			overdue.remove(pid)
		}
	}()
	select {
	case a := <-answers:
		return a.process, a.err
	case <-timeout:
		overdue.add(pid, user)
		close(givenUp)
		return nil, ErrNoAnswer
	}
}

func (in *Inspector) mayTry(pid live.PID, user procfs.UserID) bool {
	stillReading, usersOverdue := in.finder.overdue.of(pid, user)
	switch {
	case stillReading:
		return false
	case in.TriesAll:
		return true
	default:
		return usersOverdue < maxOverdue && in.spent[user] < maxOverdue*InspectTimeout
	}
}

// overdueReads is the reads that were given up on and have not ended. Each holds a thread until it does.
type overdueReads struct {
	mu    sync.Mutex                 // guards users
	users map[live.PID]procfs.UserID // of the processes that are being read
}

func newOverdueReads() *overdueReads { return &overdueReads{users: map[live.PID]procfs.UserID{}} }

func (o *overdueReads) add(pid live.PID, user procfs.UserID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.users[pid] = user
}

func (o *overdueReads) remove(pid live.PID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.users, pid)
}

// of says whether a read of the process is overdue, and how many reads of the user's processes are.
func (o *overdueReads) of(pid live.PID, user procfs.UserID) (found bool, count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, other := range o.users {
		if other == user {
			count++
		}
	}
	_, found = o.users[pid]
	return found, count
}
