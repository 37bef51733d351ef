package procfs

// This file reads what /proc says of one process.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
)

// Only so much of these files is read, since a process can make them huge.
const (
	maxStat    = 4 << 10
	maxStatus  = 1 << 20 // a list of groups comes before the cores
	maxCommand = 4 << 10
	maxEnviron = 1 << 20
	maxThreads = 4096
)

// MaxGenerations ends a walk through a process's ancestors, in which reused IDs could make a circle.
const MaxGenerations = 64

// ErrGone says that a process has ended.
var ErrGone = errors.New("it is not running")

// HasEnded says whether an error means that the process is no longer there.
func HasEnded(err error) bool {
	return errors.Is(err, ErrGone) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
}

// IsRefusal says whether an error means that this process lacks the rights to look.
func IsRefusal(err error) bool { return errors.Is(err, fs.ErrPermission) }

// Proc is the directory in /proc of one process or thread. It holds nothing open.
type Proc struct {
	PID live.PID
	fs  *FS
}

// FS returns the machine that the process is on.
func (p Proc) FS() *FS { return p.fs }

// Failure returns an error that names the process, and puts the usual causes in plain words.
func (p Proc) Failure(err error) error {
	switch rights := p.fs.Rights(); {
	case HasEnded(err) && rights.OthersHidden:
		err = fmt.Errorf("%w, or /proc hides it; %s", ErrGone, rights.Hint())
	case HasEnded(err):
		err = ErrGone
	case IsRefusal(err):
		err = fmt.Errorf("you may not inspect it; %s", rights.Hint())
	}
	return fmt.Errorf("process %d: %w", p.PID, err)
}

func (p Proc) path(name string) string {
	return p.fs.root + "proc/" + strconv.Itoa(int(p.PID)) + "/" + name
}

// read returns at most limit bytes of one of the process's files.
func (p Proc) read(name string, limit int) (string, error) { return readFile(p.path(name), limit) }

// Stat fails for a process that has ended, also if its parent has not collected it yet.
func (p Proc) Stat() (Stat, error) {
	text, err := p.read("stat", maxStat)
	if err != nil {
		return Stat{}, err
	}
	s, err := parseStat(text)
	if err == nil && s.ended() {
		err = ErrGone
	}
	return s, err
}

// Leader returns the process that a thread belongs to. /proc lists no threads, but answers to their IDs.
func (p Proc) Leader() Proc {
	status, _ := p.read("status", maxStat)
	if group := statusField(status, "Tgid"); len(group) == 1 {
		if number, err := strconv.Atoi(group[0]); err == nil {
			return p.fs.Proc(live.PID(number))
		}
	}
	return p
}

// Mapped reads the process's memory map. That blocks while the process is stuck in the kernel.
func (p Proc) Mapped() (Mapped, error) {
	file, err := os.Open(p.path("maps"))
	if err != nil {
		return Mapped{}, err
	}
	defer func() { _ = file.Close() }()
	return parseMaps(file)
}

// Command returns the start of the process's command line, or nil if that is empty or cannot be read.
func (p Proc) Command() []string {
	text, _ := p.read("cmdline", maxCommand)
	return parseCommand(text)
}

// Environment returns the variables that the process started with.
func (p Proc) Environment() (Environment, error) {
	text, err := p.read("environ", maxEnviron)
	return Environment(text), err
}

// Environments yields the environments of a process and then of its ancestors. Those matter because
// a worker may have been given an empty one, or have written its title over it.
func (p Proc) Environments(yield func(Environment) bool) {
	for range MaxGenerations {
		s, err := p.Stat()
		if err != nil {
			return
		}
		environment, _ := p.LiveThread(s).Environment() // one that cannot be read counts as empty
		if !yield(environment) {
			return
		}
		p = p.fs.Proc(s.Parent)
	}
}

// Groups returns the process's cgroups. There are none if they cannot be read, or the kernel has none.
func (p Proc) Groups() cgroup.Membership {
	text, _ := p.read("cgroup", maxStatus)
	return cgroup.Parse(text)
}

// LiveThread returns the thread under whose ID /proc shows the process's memory and descriptors.
// That is the main thread, until it ends.
func (p Proc) LiveThread(s Stat) Proc {
	if s.mainEnded {
		threads, _ := idsIn(p.path("task")) // without any, the process has ended too
		for _, thread := range threads {
			if thread != p.PID {
				return p.fs.Proc(thread)
			}
		}
	}
	return p
}

// UserID is a user's number.
type UserID uint32

func (id UserID) String() string { return strconv.FormatUint(uint64(id), 10) }

// User returns the process's effective user, as ps(1) shows it.
func (p Proc) User() (UserID, error) {
	var info unix.Stat_t
	err := unix.Stat(p.path(""), &info)
	return UserID(info.Uid), err
}

// clockOffset returns how far the process's CLOCK_MONOTONIC is ahead of the machine's.
func (p Proc) clockOffset() time.Duration {
	text, _ := p.read("timens_offsets", maxStat)
	return parseClockOffset(text)
}

// RunTime returns the CPU time of all the process's threads to the nanosecond, or 0 if that cannot be told.
// It takes a small part of the time that reading stat does.
func (p Proc) RunTime() time.Duration {
	if !p.fs.IsOurs() { // clocks go by the IDs of our own namespace
		return 0
	}
	const exact = 2 // with this, the ID is the one that clock_getcpuclockid(3) gives
	return ClockTime(int32(^p.PID)<<3 | exact)
}

// AllowedCores returns the cores that any of the process's threads may run on, or all if that cannot be told.
// It does not ask sched_getaffinity, which knows threads by their IDs in this PID namespace.
func (p Proc) AllowedCores() (allowed CoreSet) {
	online := p.fs.onlineCores()
	for _, thread := range p.Threads() {
		status, _ := p.fs.Proc(thread).read("status", maxStatus) // a thread that has ended adds none
		allowed = allowed.Or(ParseCores(strings.Join(statusField(status, "Cpus_allowed_list"), "")).and(online))
		if allowed == online {
			break
		}
	}
	return cmp.Or(allowed, online)
}

// Threads returns the IDs of the process's threads. There are none if it has ended.
func (p Proc) Threads() []live.PID {
	threads, _ := idsIn(p.path("task"))
	return threads[:min(len(threads), maxThreads)]
}

// ThreadStats returns the stat of each thread that is still running.
func (p Proc) ThreadStats() map[live.PID]Stat {
	stats := map[live.PID]Stat{}
	for _, thread := range p.Threads() {
		text, _ := p.read(fmt.Sprintf("task/%d/stat", thread), maxStat) // it may have ended
		if s, err := parseStat(text); err == nil {
			stats[thread] = s
		}
	}
	return stats
}
