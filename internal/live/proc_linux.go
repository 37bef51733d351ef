package live

// This file reads what /proc says of a process.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/cgroup"
)

// Only so much of these files is read, since a process can make them huge.
const (
	maxStat    = 4 << 10
	maxStatus  = 1 << 20 // a list of groups comes before the cores
	maxCommand = 4 << 10
	maxEnviron = 1 << 20
	maxThreads = 4096
)

// maxGenerations ends a walk through a process's ancestors, in which reused IDs could make a circle.
const maxGenerations = 64

var (
	errGone     = errors.New("it is not running")
	errNoDriver = errors.New("it has not loaded the CUDA driver")
)

// hasEnded says whether an error means that the process is no longer there.
func hasEnded(err error) bool {
	return errors.Is(err, errGone) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
}

// failure returns an error that names the process, and puts the usual causes in plain words.
func (pid PID) failure(err error) error {
	switch {
	case hasEnded(err) && ownRights().othersHidden:
		err = fmt.Errorf("%w, or /proc hides it; %s", errGone, ownRights().cure())
	case hasEnded(err):
		err = errGone
	case isRefusal(err):
		err = fmt.Errorf("you may not inspect it; %s", ownRights().cure())
	}
	return fmt.Errorf("process %d: %w", pid, err)
}

// idsIn returns the processes or threads that a directory of /proc lists.
func idsIn(dir string) ([]PID, error) {
	names, err := namesIn(dir)
	var pids []PID
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			pids = append(pids, PID(number))
		}
	}
	return pids, err
}

func namesIn(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.Readdirnames(0)
}

func (pid PID) path(name string) string { return "/proc/" + strconv.Itoa(int(pid)) + "/" + name }

// read returns at most limit bytes of one of the process's files.
func (pid PID) read(name string, limit int) (string, error) { return readFile(pid.path(name), limit) }

// readFile is for files that /proc makes in one piece. It does without package os, which would double the system calls of a scan.
func readFile(path string, limit int) (string, error) {
	descriptor, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(descriptor) }()
	var text strings.Builder
	var part [4 << 10]byte
	for text.Len() < limit {
		count, err := unix.Read(descriptor, part[:min(len(part), limit-text.Len())])
		text.Write(part[:max(count, 0)])
		if count < len(part) { // /proc fills the buffer as long as there is more
			return text.String(), err
		}
	}
	return text.String(), nil
}

// stat fails for a process that has ended, also if its parent has not collected it yet.
func (pid PID) stat() (stat, error) {
	text, err := pid.read("stat", maxStat)
	if err != nil {
		return stat{}, err
	}
	s, err := parseStat(text)
	if err == nil && s.ended() {
		err = errGone
	}
	return s, err
}

// process returns the process that a thread belongs to. /proc lists no threads, but answers to their IDs.
func (pid PID) process() PID {
	status, _ := pid.read("status", maxStat)
	if group := statusField(status, "Tgid"); len(group) == 1 {
		if number, err := strconv.Atoi(group[0]); err == nil {
			return PID(number)
		}
	}
	return pid
}

func (pid PID) mapped() (mapped, error) {
	file, err := os.Open(pid.path("maps"))
	if err != nil {
		return mapped{}, err
	}
	defer func() { _ = file.Close() }()
	return parseMaps(file)
}

// environment is empty if it cannot be read.
func (pid PID) environment() environment {
	text, _ := pid.read("environ", maxEnviron)
	return environment(text)
}

// groups returns none if they cannot be read, or the kernel has none.
func (pid PID) groups() cgroup.Membership {
	text, _ := pid.read("cgroup", maxStatus)
	return cgroup.Parse(text)
}

// lineage yields the environments of a process and then of its ancestors. Those matter because
// a worker may have been given an empty one, or have written its title over it.
func (pid PID) lineage(yield func(environment) bool) {
	for range maxGenerations {
		s, err := pid.stat()
		if err != nil || !yield(pid.liveThread(s).environment()) {
			return
		}
		pid = s.parent
	}
}

// liveThread returns the ID under which /proc shows the process's memory and descriptors.
// That is its own, until its main thread ends.
func (pid PID) liveThread(s stat) PID {
	if s.mainEnded {
		threads, _ := idsIn(pid.path("task")) // without any, the process has ended too
		for _, thread := range threads {
			if thread != pid {
				return thread
			}
		}
	}
	return pid
}

// user returns the process's effective user, as ps(1) shows it.
func (pid PID) user() (userID, error) {
	var info unix.Stat_t
	err := unix.Stat(pid.path(""), &info)
	return userID(info.Uid), err
}

// self returns this process's ID in /proc, which is not its own if /proc belongs to another
// PID namespace. It is 0 if that namespace does not hold this process.
func self() PID {
	link, _ := os.Readlink("/proc/self")
	number, _ := strconv.Atoi(link)
	return PID(number)
}

// clockOffset returns how far the process's CLOCK_MONOTONIC is ahead of the machine's.
func (pid PID) clockOffset() time.Duration {
	text, _ := pid.read("timens_offsets", maxStat)
	return parseClockOffset(text)
}

// clockTime returns 0 for a clock that does not exist.
func clockTime(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano())
}

// runTime returns the CPU time of all the process's threads to the nanosecond, or 0 if that cannot be told.
// It takes a small part of the time that reading stat does.
func (pid PID) runTime() time.Duration {
	if !procIsOurs() { // clocks go by the IDs of our own namespace
		return 0
	}
	const exact = 2 // with this, the ID is the one that clock_getcpuclockid(3) gives
	return clockTime(int32(^pid)<<3 | exact)
}

// procIsOurs says whether /proc belongs to this process's PID namespace, and not to one further out or in.
var procIsOurs = sync.OnceValue(func() bool {
	status, _ := self().read("status", maxStatus)
	return len(statusField(status, "NSpid")) == 1
})

// age returns how long ago the process started.
func (s stat) age() time.Duration { return max(clockTime(unix.CLOCK_BOOTTIME)-s.started, tick) }

// allowedCores returns those that any of the process's threads may run on, or all if that cannot be told.
// It does not ask sched_getaffinity, which knows threads by their IDs in this PID namespace.
func (pid PID) allowedCores() (allowed coreSet) {
	list, _ := readFile("/sys/devices/system/cpu/online", maxStat)
	online := parseCores(cmp.Or(list, "0-"+strconv.Itoa(maxCores)))
	for _, thread := range pid.threads() {
		status, _ := thread.read("status", maxStatus) // a thread that has ended adds none
		allowed = allowed.or(parseCores(strings.Join(statusField(status, "Cpus_allowed_list"), "")).and(online))
		if allowed == online {
			break
		}
	}
	return cmp.Or(allowed, online)
}

// threads returns none for a process that has ended.
func (pid PID) threads() []PID {
	threads, _ := idsIn(pid.path("task"))
	return threads[:min(len(threads), maxThreads)]
}
