package procfs

// This file finds a process's page of counters among its descriptors, and maps it.

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Access is what a page is opened for.
type Access int

// The kinds of access.
const (
	ReadOnly  Access = unix.O_RDONLY
	ReadWrite Access = unix.O_RDWR
)

// pageLink is what /proc shows as the target of a page's descriptor.
const pageLink = memfdPrefix + counters.Name + deletedSuffix

// ErrNoPage says that a process holds no page.
var ErrNoPage = errors.New("it has no counters")

// Page is a mapped page of counters. It stays readable after its process has ended.
type Page struct {
	*counters.Page
	memory []byte
	Inode  uint64 // the same in every process that holds this page
	// clockOffset is how far the process's clock is ahead of ours, if one of us is in a time namespace.
	clockOffset time.Duration
	clock       Clock
}

// Close unmaps the page.
func (p *Page) Close() { _ = unix.Munmap(p.memory) } // which fails only for a wrong address

// now returns the time on the process's CLOCK_MONOTONIC.
func (p *Page) now() time.Duration { return p.clock.Monotonic() + p.clockOffset }

// TotalsNow returns the running totals, with the unfinished waits counted up to now.
func (p *Page) TotalsNow() counters.Totals { return p.Totals(p.now()) }

// Waiting returns how long the oldest wait under way has lasted, or 0.
func (p *Page) Waiting() time.Duration { return p.OldestWait(p.now()) }

// OpenPage maps the process's page, which must be closed. It returns ErrNoPage if the process holds none.
func (p Proc) OpenPage(how Access) (*Page, error) {
	descriptors, err := namesIn(p.path("fd"))
	if err != nil {
		return nil, err
	}
	for _, name := range descriptors {
		path := p.path("fd/" + name)
		if target, err := os.Readlink(path); IsRefusal(err) {
			return nil, err
		} else if target != pageLink {
			continue
		}
		page, err := mapPage(path, how)
		if err == nil {
			page.clock, page.clockOffset = p.fs.Clock, p.clockOffset()-p.fs.Self().clockOffset()
		}
		if !errors.Is(err, ErrNoPage) {
			return page, err
		}
	}
	return nil, ErrNoPage
}

func mapPage(path string, how Access) (*Page, error) {
	descriptor, err := openMemfd(path, how)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(descriptor) }()
	// Reading a mapping is fatal if the file shrinks under it, or if it needs a huge page and
	// there is none. A page that the shim is still making is not sealed yet, either.
	var system unix.Statfs_t
	seals, err := unix.FcntlInt(uintptr(descriptor), unix.F_GET_SEALS, 0)
	if err != nil || seals&unix.F_SEAL_SHRINK == 0 || unix.Fstatfs(descriptor, &system) != nil || system.Type != unix.TMPFS_MAGIC {
		return nil, ErrNoPage
	}
	var info unix.Stat_t
	if err := unix.Fstat(descriptor, &info); err != nil {
		return nil, err
	}
	protection := unix.PROT_READ
	if how == ReadWrite {
		protection |= unix.PROT_WRITE
	}
	p := &Page{Inode: info.Ino}
	if p.memory, err = unix.Mmap(descriptor, 0, int(min(info.Size, int64(counters.Size))), protection, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("its counters cannot be mapped: %w", err)
	}
	if p.Page, err = counters.PageIn(p.memory); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// openMemfd opens another process's descriptor, if that still has a page's name. The process
// may have reused the number since, for a pipe or a device on which opening alone has an effect.
// So the file is first held without being opened, and its name is checked again.
func openMemfd(path string, how Access) (int, error) {
	held, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return 0, ErrNoPage
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(held) }()
	proc, err := ownProc()
	if err != nil {
		return 0, err
	}
	path = "self/fd/" + strconv.Itoa(held)
	var info unix.Stat_t
	var target [len(pageLink) + 1]byte
	length, err := unix.Readlinkat(proc, path, target[:])
	if err != nil || string(target[:length]) != pageLink || unix.Fstat(held, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0, ErrNoPage
	}
	return unix.Openat(proc, path, int(how)|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) // without waiting for a lease
}

// ownProc returns the top directory of a /proc that shows this process, whatever root the others are
// read from. The mounted one does not after "nsenter --mount" into a container,
// and then this makes one that is attached nowhere.
var ownProc = sync.OnceValues(func() (int, error) {
	if New("/", SystemClock{}).Self().PID != 0 {
		return unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if system, err := unix.Fsopen("proc", unix.FSOPEN_CLOEXEC); err == nil {
		defer func() { _ = unix.Close(system) }()
		if unix.FsconfigCreate(system) == nil {
			return unix.Fsmount(system, unix.FSMOUNT_CLOEXEC, 0)
		}
	}
	return 0, errors.New("/proc belongs to a PID namespace that cudactx is not in; enter that too, as with nsenter --pid")
})
