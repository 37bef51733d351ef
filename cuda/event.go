package cuda

import "github.com/cudactx/cudactx/cuda/internal/abi"

// Event is a raw CUevent, which is also a cudaEvent_t. Whoever created it owns it.
type Event uintptr

// EventFlags are the flags of [Driver.EventCreate].
type EventFlags uint32

const (
	// EventBlockingSync makes the driver sleep while it waits for the event.
	// Without it the driver spins, whatever the context's mode.
	EventBlockingSync EventFlags = 1
	// EventDisableTiming makes a cheaper event that takes no timestamp.
	EventDisableTiming EventFlags = 2
)

// EventCreate creates an event in the current context. The caller owns it.
func (d *Driver) EventCreate(flags EventFlags) (Event, error) {
	return get[Event](d, abi.EventCreate, noDevice, uintptr(flags))
}

// EventDestroy destroys an event, finished or not.
func (d *Driver) EventDestroy(event Event) error {
	return d.call(abi.EventDestroy, noDevice, uintptr(event))
}

// EventRecord makes event stand for the work now queued on the stream.
func (d *Driver) EventRecord(event Event, stream Stream) error {
	return d.call(abi.EventRecord, noDevice, uintptr(event), uintptr(stream))
}

// EventQuery reports whether the event's work has finished. An event that was
// never recorded is done.
func (d *Driver) EventQuery(event Event) (done bool, err error) {
	return d.query(abi.EventQuery, uintptr(event))
}

// EventSynchronize is the driver's own wait: it holds the thread and cannot be
// cancelled.
func (d *Driver) EventSynchronize(event Event) error {
	return d.call(abi.EventSynchronize, noDevice, uintptr(event))
}
