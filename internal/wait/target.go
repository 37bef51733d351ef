package wait

import (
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
//
// Captures are asked about first, since the driver can crash when a stream or event
// is used just as its capture ends. They are asked about again afterwards, since one
// may have begun in between, and querying the marker would ruin it. Recording on the
// null stream or the whole context already has, which nothing can prevent.
func (e *Engine) mark(marker cuda.Event, t Target) error {
	driver := e.Driver
	if t.kind == oneEvent {
		if err := refuseCapturedEvent(driver, t.event); err != nil {
			return err
		}
		if err := e.relay.follow(t.event, func(relay cuda.Stream) error { return driver.EventRecord(marker, relay) }); err != nil {
			return err
		}
		return refuseCapturedEvent(driver, t.event)
	}
	if err := refuseCapture(driver, t.stream); err != nil {
		return err
	}
	if t.kind == wholeContext {
		return driver.CtxRecordEvent(e.Context, marker)
	}
	if err := driver.EventRecord(marker, t.stream); err != nil {
		return err
	}
	return refuseCapture(driver, t.stream)
}

func refuseCapturedEvent(driver *cuda.Driver, event cuda.Event) error {
	captured, err := driver.EventIsCaptured(event)
	if captured {
		return ErrCapturing
	}
	return err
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
