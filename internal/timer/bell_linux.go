//go:build amd64 || arm64

package timer

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// fdBell is rung by setting its timer to expire at once. The assembly reads the
// last two fields.
type fdBell struct {
	Timer
	fd  int64
	now unix.ItimerSpec
}

// ringAddress returns a C function that takes an *fdBell. It is in assembly because
// libc has no function of one argument that wakes Go's poller.
func ringAddress() uintptr

func newBell() (Bell, error) {
	t, err := newTimerFD(Park)
	if err != nil {
		return nil, err
	}
	return &fdBell{Timer: t, fd: int64(t.fd), now: unix.ItimerSpec{Value: unix.Timespec{Nsec: 1}}}, nil
}

func (b *fdBell) Ringer() (function, argument uintptr) {
	return ringAddress(), uintptr(unsafe.Pointer(b))
}
