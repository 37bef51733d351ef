package wait

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/cuda"
)

type targetKind uint8

const (
	wholeContext targetKind = iota
	oneStream
	oneEvent
)

// Target is the work to wait for.
type Target struct {
	kind   targetKind
	stream cuda.Stream
	event  cuda.Event
}

// Stream is the work queued on a stream.
func Stream(stream cuda.Stream) Target { return Target{kind: oneStream, stream: stream} }

// Event is the work recorded in an event.
func Event(event cuda.Event) Target { return Target{kind: oneEvent, event: event} }

// Everything is the work queued in the context.
func Everything() Target { return Target{kind: wholeContext} }

// markerFlags make an event that costs the GPU nothing. One with a timestamp or
// an interrupt holds up one of the driver's eight hardware queues until it is reached.
const markerFlags = cuda.EventDisableTiming

// mark makes marker stand for the target's present work. From then on it does not
// matter what else is queued or recorded, or whether a capture begins. It needs Engine.run.
func (e *Engine) mark(marker cuda.Event, t Target) error {
	driver := e.Driver
	switch {
	case t.kind == oneEvent:
		return e.relay.follow(t.event, func(relay cuda.Stream) error { return driver.EventRecord(marker, relay) })
	case t.kind == oneStream && t.stream != 0 && t.stream != cuda.StreamLegacy:
		// Recording is harmless to a capture, but querying the marker would ruin it.
		// Asking afterwards leaves no moment in which one can begin unnoticed.
		err := driver.EventRecord(marker, t.stream)
		return cmp.Or(refuseCapture(driver, t.stream), err)
	}
	if err := refuseCapture(driver, 0); err != nil { // here the recording itself would ruin it
		return err
	}
	if t.kind == wholeContext {
		return driver.CtxRecordEvent(e.Context, marker)
	}
	return driver.EventRecord(marker, t.stream)
}

// refuseCapture harms no capture. For the null stream it covers all blocking streams.
func refuseCapture(driver *cuda.Driver, stream cuda.Stream) error {
	capturing, err := driver.StreamIsCapturing(stream)
	if capturing || (err != nil && errors.Is(err, cuda.ErrorStreamCaptureImplicit)) {
		return ErrCapturing
	}
	return err
}

// blameCapture explains the driver's answer to an event whose capture has ended.
func blameCapture(err error) error {
	if err != nil && errors.Is(err, cuda.ErrorInvalidValue) {
		return fmt.Errorf("%w (%w)", ErrCapturing, err)
	}
	return err
}
