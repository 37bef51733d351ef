// Package counters reads the page of counters that the shim keeps for each process, and
// names the state that they show. It makes no system call: package live finds the pages.
//
// Whoever can open a page can write anything into it, so no value in one is trusted.
package counters

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"
)

// These are PAGE_NAME, PAGE_MAGIC and PAGE_VERSION in native/page.h.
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

// Page has the layout of struct page in native/page.h, which describes each field.
// Its single bytes need no atomic type, since no processor reads or writes half of one.
type Page struct {
	Magic         [len(Magic)]byte
	Version       uint32
	Redirected    uint8
	RequestedMode uint8
	Devices       [256]struct{ Used, Mode uint8 }
	_             [42]byte // up to a cache line
	Slots         [256]Slot
}

// Slot has the layout of struct slot: one thread's running totals, with times in nanoseconds.
type Slot struct {
	Waits                   [Kinds]atomic.Uint64
	Asleep, Polling         [Kinds]atomic.Int64
	Queries                 atomic.Uint64
	InDriver, InDriverSince atomic.Int64
	_                       [24]byte // up to a cache line
}

// Size is a page's, in bytes.
const Size = int(unsafe.Sizeof(Page{}))

// ErrDamaged is for memory that is no page of any version.
var ErrDamaged = errors.New("its counters are damaged")

// PageIn returns the page that some memory holds, if it has this version's layout.
// The memory must be aligned as a mapping is.
func PageIn(memory []byte) (*Page, error) {
	const versionAt = unsafe.Offsetof(Page{}.Version)
	if len(memory) < int(unsafe.Offsetof(Page{}.Redirected)) || string(memory[:len(Magic)]) != Magic {
		return nil, ErrDamaged
	}
	if version := *(*uint32)(unsafe.Pointer(&memory[versionAt])); version != Version {
		return nil, fmt.Errorf("its counters have version %d, and this cudactx reads version %d; use the cudactx that started it", version, Version)
	}
	if len(memory) < Size {
		return nil, ErrDamaged
	}
	return (*Page)(unsafe.Pointer(&memory[0])), nil
}
