package control

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// Waits is the shim's calls for Go's own waits. native/waiting/go_waits.h and short_way.h describe
// them. None allocates, unless it fails.
type Waits struct {
	unwrappedCalls
	late *atomic.Bool // see Shim.Late

	takeWork, countWait, finishSoon, request, endRequest, deviceTotals function
}

// Waits returns nil if there is no shim, or if it is of a release that lacks some of the calls.
func (s *Shim) Waits() *Waits {
	if s == nil {
		return nil
	}
	return s.waits
}

// findWaits looks up the functions that Go's waits use. The shim must have joined a driver.
func (s *Shim) findWaits() *Waits {
	lib := s.library
	w := &Waits{
		late: &s.late, takeWork: lib.function("cudactx_take_work"), countWait: lib.function("cudactx_count_wait"),
		finishSoon: lib.function("cudactx_finish_soon"), request: lib.function("cudactx_request"),
		endRequest: lib.function("cudactx_end_request"), deviceTotals: lib.function("cudactx_device_totals"),
	}
	found := w.find(lib.function("cudactx_unwrapped"))
	if !found || slices.Contains([]function{w.takeWork, w.countWait, w.finishSoon, w.request, w.endRequest, w.deviceTotals}, 0) {
		return nil
	}
	return w
}

// frame is heap memory for one call's arguments and results. Frames are pooled so that a wait does not allocate.
type frame struct {
	args    [6]uintptr
	results [3]int64
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// callWith is call for arguments that are no Go pointers.
func (f function) callWith(args ...uintptr) int32 {
	memory := frames.Get().(*frame)
	result := f.call(append(memory.args[:0], args...)...)
	frames.Put(memory)
	return result
}

// callFor adds the address of the results as the last argument.
func (f function) callFor(args ...uintptr) (result int32, results [3]int64) {
	memory := frames.Get().(*frame)
	result = f.call(append(append(memory.args[:0], args...), uintptr(unsafe.Pointer(&memory.results)))...)
	results = memory.results
	frames.Put(memory)
	return result, results
}

// Kind is what a wait is for. It has the values of enum wait_kind in native/counters/page.h.
type Kind uint8

// The kinds of Go's waits.
const (
	OfStream Kind = iota
	OfEvent
	OfContext
)

// Source is where the work that is waited for comes from.
type Source struct {
	Kind   Kind
	Handle uintptr // of the stream or event
}

// TakeWork returns a signature of what was launched since the last wait, the time since the first
// of that, and the mode that "cudactx set" or a trial asks for, or Keep.
func (w *Waits) TakeWork(context cuda.Context, source Source) (signature uint64, age time.Duration, requested flags.Mode) {
	mode, results := w.takeWork.callFor(uintptr(context), uintptr(source.Kind), source.Handle)
	return uint64(results[0]), time.Duration(results[1]), flags.Mode(mode)
}

// CountWait adds a stretch of a wait to the page of counters. waited is the whole wait's length so far.
func (w *Waits) CountWait(kind Kind, asleep, polling, waited time.Duration, ended bool) {
	var hasEnded uintptr
	if ended {
		hasEnded = 1
	}
	w.countWait.callWith(uintptr(kind), uintptr(asleep), uintptr(polling), uintptr(waited), hasEnded)
}

// ShortWay is how far FinishSoon has come. It is enum short_way in native/waiting/short_way.h.
type ShortWay int32

// The results of FinishSoon.
const (
	NotTaken ShortWay = iota
	StillBusy
	WasIdle
	FinishedSoon
)

// FinishSoon makes and counts a whole wait, if the stream's work is found finished within pollTime.
// It also returns the time that it took.
func (w *Waits) FinishSoon(context cuda.Context, id cuda.ContextID, stream, unused cuda.Stream, pollTime time.Duration) (ShortWay, time.Duration) {
	// After a late start a library may begin a capture unseen, which a query of its stream could invalidate.
	// A wait for the null stream has that fault either way.
	if stream != 0 && w.late.Load() {
		return NotTaken, 0
	}
	short, results := w.finishSoon.callFor(uintptr(context), uintptr(id), uintptr(stream), uintptr(unused), uintptr(pollTime))
	return ShortWay(short), time.Duration(results[0])
}

// Request returns the mode that "cudactx set" has asked for, or Keep. A nil Waits has none.
func (w *Waits) Request() flags.Mode {
	if w == nil {
		return flags.Keep
	}
	return flags.Mode(w.request.callWith())
}

// EndRequest takes back what "cudactx set" has asked for. With a nil Waits it does nothing.
func (w *Waits) EndRequest() {
	if w != nil {
		w.endRequest.callWith()
	}
}

// Totals is the waits that other code has made in the driver.
type Totals struct {
	Waits           uint64
	Asleep, Polling time.Duration
}

// Totals returns a device's, since the shim came. A nil Waits has none.
func (w *Waits) Totals(ordinal int) Totals {
	if w == nil {
		return Totals{}
	}
	_, results := w.deviceTotals.callFor(uintptr(ordinal))
	return Totals{uint64(results[0]), time.Duration(results[1]), time.Duration(results[2])}
}
