package control

import (
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
)

// unwrappedCalls is the driver's own functions for the calls that Go's waits make and the shim
// wraps. Each method is that of [cuda.Driver] with the same name.
type unwrappedCalls struct {
	eventRecord, eventQuery, eventSynchronize, streamQuery, streamSynchronize driverCall
}

type driverCall struct {
	name     string
	function function
}

// find takes the shim's cudactx_unwrapped, and reports whether that has all the calls.
func (u *unwrappedCalls) find(unwrapped function) bool {
	if unwrapped == 0 {
		return false
	}
	for name, call := range map[string]*driverCall{
		"cuEventRecord": &u.eventRecord, "cuEventQuery": &u.eventQuery, "cuEventSynchronize": &u.eventSynchronize,
		"cuStreamQuery": &u.streamQuery, "cuStreamSynchronize": &u.streamSynchronize,
	} {
		call.name = name
		if unwrapped.call(uintptr(unsafe.Pointer(&[]byte(name + "\x00")[0])), uintptr(unsafe.Pointer(&call.function))) == 0 {
			return false
		}
	}
	return true
}

func (c driverCall) check(code int32) error {
	if code == 0 {
		return nil
	}
	return &cuda.Error{Call: c.name, Device: -1, Code: cuda.Result(code)}
}

func (c driverCall) do(args ...uintptr) error { return c.check(c.function.callWith(args...)) }

func (c driverCall) query(handle uintptr) (done bool, err error) {
	code := c.function.callWith(handle)
	if cuda.Result(code) == cuda.ErrorNotReady {
		return false, nil
	}
	return code == 0, c.check(code)
}

func (u *unwrappedCalls) EventRecord(event cuda.Event, stream cuda.Stream) error {
	return u.eventRecord.do(uintptr(event), uintptr(stream))
}

func (u *unwrappedCalls) EventQuery(event cuda.Event) (done bool, err error) {
	return u.eventQuery.query(uintptr(event))
}

func (u *unwrappedCalls) EventSynchronize(event cuda.Event) error {
	return u.eventSynchronize.do(uintptr(event))
}

func (u *unwrappedCalls) StreamQuery(stream cuda.Stream) (done bool, err error) {
	return u.streamQuery.query(uintptr(stream))
}

func (u *unwrappedCalls) StreamSynchronize(stream cuda.Stream) error {
	return u.streamSynchronize.do(uintptr(stream))
}
