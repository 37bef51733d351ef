package wait

import (
	"errors"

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

// refuseCapture comes before every use of a stream, which would ruin a capture
// on it. For the null stream it covers all blocking streams.
func refuseCapture(driver *cuda.Driver, stream cuda.Stream) error {
	capturing, err := driver.StreamIsCapturing(stream)
	if capturing || (err != nil && errors.Is(err, cuda.ErrorStreamCaptureImplicit)) {
		return ErrCapturing
	}
	return err
}

// query is for a stream or an event.
func (t Target) query(driver *cuda.Driver) (done bool, err error) {
	if t.kind == oneEvent {
		return driver.EventQuery(t.event)
	}
	if err := refuseCapture(driver, t.stream); err != nil {
		return false, err
	}
	return driver.StreamQuery(t.stream)
}

// record makes event stand for the work now in a stream or the whole context.
func (e *Engine) record(event cuda.Event, t Target) error {
	if err := refuseCapture(e.Driver, t.stream); err != nil {
		return err
	}
	if t.kind == wholeContext {
		return e.Driver.CtxRecordEvent(e.Context, event)
	}
	return e.Driver.EventRecord(event, t.stream)
}
