package abi

import (
	"sync"
	"unsafe"
)

// Frame is heap memory for one call's arguments and out-values. Frames are
// pooled so that calls do not allocate.
type Frame struct {
	// Slots is large enough for the biggest value that we pass by pointer, a
	// 64-byte CUstreamAttrValue.
	Slots [8]uint64
	args  [4]uintptr
}

var frames = sync.Pool{New: func() any { return new(Frame) }}

// GetFrame returns a frame with zeroed slots.
func GetFrame() *Frame {
	f := frames.Get().(*Frame)
	f.Slots = [len(f.Slots)]uint64{}
	return f
}

// Free gives the frame back.
func (f *Frame) Free() { frames.Put(f) }

// Slot returns the address of a slot, as an argument.
func (f *Frame) Slot(i int) uintptr { return uintptr(unsafe.Pointer(&f.Slots[i])) }

// Args copies arguments into the frame, because the caller's own slice would
// escape to the heap.
func (f *Frame) Args(args ...uintptr) []uintptr { return append(f.args[:0], args...) }

// At views an argument as the pointer that it is. The memory must be C's, or a
// heap value that the caller keeps alive.
func At[T any](arg uintptr) *T { return *(**T)(unsafe.Pointer(&arg)) }
