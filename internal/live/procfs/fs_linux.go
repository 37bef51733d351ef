package procfs

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
)

// FS is a machine as its directories proc and sys show it. It is safe for concurrent use.
type FS struct {
	Clock Clock
	root  string // ends in a slash
	// These are read once, since they do not change while this process runs.
	isOurs func() bool
	rights func() Rights
}

// New returns the machine whose directories proc and sys are in root, which is "/" except in tests.
func New(root string, clock Clock) *FS {
	fs := &FS{Clock: clock, root: strings.TrimSuffix(root, "/") + "/"}
	fs.isOurs, fs.rights = sync.OnceValue(fs.readIsOurs), sync.OnceValue(fs.readRights)
	return fs
}

// Proc returns the process or thread with an ID. It need not exist.
func (fs *FS) Proc(pid live.PID) Proc { return Proc{pid, fs} }

// PIDs returns the IDs of the processes that /proc lists.
func (fs *FS) PIDs() ([]live.PID, error) { return idsIn(fs.root + "proc") }

// Self returns this process under its ID in /proc, which is not its own if /proc belongs to another
// PID namespace. The ID is 0 if that namespace does not hold this process.
func (fs *FS) Self() Proc {
	link, _ := os.Readlink(fs.root + "proc/self")
	number, _ := strconv.Atoi(link)
	return fs.Proc(live.PID(number))
}

// IsOurs says whether /proc belongs to this process's PID namespace, and not to one further out or in.
// Only then do system calls know processes by the IDs that /proc shows.
func (fs *FS) IsOurs() bool { return fs.isOurs() }

func (fs *FS) readIsOurs() bool {
	status, _ := fs.Self().read("status", maxStatus)
	return len(statusField(status, "NSpid")) == 1
}

// Age returns how long ago a process started. It is at least a tick.
func (fs *FS) Age(s Stat) time.Duration { return max(fs.Clock.SinceBoot()-s.Started, Tick) }

// onlineCores returns every core that Linux can have, if the list cannot be read.
func (fs *FS) onlineCores() CoreSet {
	list, _ := readFile(fs.root+"sys/devices/system/cpu/online", maxStat)
	return ParseCores(cmp.Or(list, "0-"+strconv.Itoa(maxCores)))
}

// idsIn returns the processes or threads that a directory of /proc lists.
func idsIn(dir string) ([]live.PID, error) {
	names, err := namesIn(dir)
	var pids []live.PID
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			pids = append(pids, live.PID(number))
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

// readFile returns at most limit bytes of a file that /proc makes in one piece.
// It does without package os, which would double the system calls of a scan.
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

// Quotas returns the CPU quotas that apply to the members of some cgroups.
func (fs *FS) Quotas(groups cgroup.Membership) []cgroup.Quota {
	return groups.Quotas(os.DirFS(fs.root))
}
