// Package counters reads the page of counters that the shim keeps for each process, and
// names the state that they show. It makes no system call: package live/finder finds the pages.
//
// Whoever can open a page can write anything into it, so no value in one is trusted.
package counters

import (
	"errors"
	"sync/atomic"
	"unsafe"
)

// These are PAGE_NAME, PAGE_MAGIC and PAGE_VERSION in native/counters/page.h.
const (
	Name    = "cudactx-counters"
	Magic   = "cudactx/counter\x00"
	Version = 1
)

// Kind is what a wait is for. It has the values of enum wait_kind.
type Kind int

// The kinds.
const (
	Stream Kind = iota
	Event
	Context
	Copy
	FullQueue
	Other // a wait in a call that the shim does not wrap, such as a free

	Kinds // their number
)

func (k Kind) String() string {
	return [Kinds]string{"stream", "event", "context", "copy", "full_queue", "other"}[k]
}

// Page is a process's counters. It has the layout of struct page in native/counters/page.h, which describes each field.
// Its single bytes need no atomic type, since no processor reads or writes half of one.
type Page struct {
	Magic                        [len(Magic)]byte
	Version                      uint32
	Redirected                   uint8
	RequestedMode                uint8
	Devices                      [maxDevices]struct{ Used, Mode uint8 }
	Forwards                     uint8
	OwnQueries, RequestedQueries Queries
	_                            [7]byte // up to a word
	Trial                        atomic.Uint64
	_                            [24]byte // up to a cache line
	Slots                        [256]Slot
	Details                      [maxDevices]Details
}

// Details has the layout of struct device_details.
type Details struct {
	UUID   [16]byte
	Traits Traits
}

// Traits has the bits of enum device_trait.
type Traits uint8

// The traits of a device.
const (
	ProgramChose Traits = 1 << iota
	MIGInstance
)

const maxDevices = 256

// Slot has the layout of struct slot: one thread's running totals, with times in nanoseconds.
type Slot struct {
	Waits                   [Kinds]atomic.Uint64
	Asleep, Polling         [Kinds]atomic.Int64
	Queries                 atomic.Uint64
	InDriver, InDriverSince atomic.Int64
	Launches                atomic.Uint64
	WaitingSince, LookedAt  atomic.Int64
}

// Size is the size of a page, in bytes.
const Size = int(unsafe.Sizeof(Page{}))

// ErrUnknownPage is for memory that does not have this release's layout.
var ErrUnknownPage = errors.New("its counters are another release's, or damaged; use the cudactx that started it, or start it again")

// PageIn returns the page that some memory holds. The memory must be aligned as a mapping is.
func PageIn(memory []byte) (*Page, error) {
	if len(memory) < Size {
		return nil, ErrUnknownPage
	}
	p := (*Page)(unsafe.Pointer(&memory[0]))
	if string(p.Magic[:]) != Magic || p.Version != Version {
		return nil, ErrUnknownPage
	}
	return p, nil
}
