package live

// This file finds a process's page of counters among its descriptors, and maps it.

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// access is what a page is opened for.
type access int

const (
	readOnly  access = unix.O_RDONLY
	readWrite access = unix.O_RDWR
)

// pageLink is what /proc shows as the target of a page's descriptor.
const pageLink = memfdPrefix + counters.Name + deletedSuffix

var errNoPage = errors.New("it has no counters")

// page is a mapped page of counters. It stays readable after its process has ended.
type page struct {
	*counters.Page
	memory []byte
	inode  uint64 // the same in every process that holds this page
}

func (p *page) close() { _ = unix.Munmap(p.memory) } // which fails only for a wrong address

// totals counts the driver's unfinished waits up to now.
func (p *page) totals() counters.Totals {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC_COARSE, &now) // the clock of the shim's stamps; it cannot fail
	return p.Totals(time.Duration(now.Nano()))
}

// openPage returns errNoPage if the process holds none.
func (pid PID) openPage(how access) (*page, error) {
	descriptors, err := namesIn(pid.path("fd"))
	if err != nil {
		return nil, err
	}
	for _, name := range descriptors {
		path := pid.path("fd/" + name)
		if target, _ := os.Readlink(path); target != pageLink {
			continue
		}
		if p, err := mapPage(path, how); !errors.Is(err, errNoPage) {
			return p, err
		}
	}
	return nil, errNoPage
}

func mapPage(path string, how access) (*page, error) {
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
		return nil, errNoPage
	}
	var info unix.Stat_t
	if err := unix.Fstat(descriptor, &info); err != nil {
		return nil, err
	}
	protection := unix.PROT_READ
	if how == readWrite {
		protection |= unix.PROT_WRITE
	}
	p := &page{inode: info.Ino}
	if p.memory, err = unix.Mmap(descriptor, 0, int(min(info.Size, int64(counters.Size))), protection, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("its counters cannot be mapped: %w", err)
	}
	if p.Page, err = counters.PageIn(p.memory); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// openMemfd opens another process's descriptor, if that still has a page's name. The process
// may have reused the number since, for a pipe or a device on which opening alone has an effect.
// So the file is first held without being opened, and its name is checked again.
func openMemfd(path string, how access) (int, error) {
	held, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return 0, errNoPage
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(held) }()
	path = "/proc/self/fd/" + strconv.Itoa(held)
	var info unix.Stat_t
	if target, _ := os.Readlink(path); target != pageLink || unix.Fstat(held, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0, errNoPage
	}
	return unix.Open(path, int(how)|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) // without waiting for a lease
}
