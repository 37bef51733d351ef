package wait

import "github.com/cudactx/cudactx/cuda"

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

var (
	nullStream      = Target{kind: oneStream}
	perThreadStream = Target{kind: oneStream, stream: cuda.StreamPerThread}
)

// dependsOnCurrentContext is true if the driver's own wait would go by the thread's context.
func (t Target) dependsOnCurrentContext() bool { return t == nullStream || t.kind == wholeContext }

// hasQueue is true if only a full queue of the target's own work can hold up its marking.
func (t Target) hasQueue() bool { return t.kind != oneEvent && t != nullStream }

// Stream is the work queued on a stream.
func Stream(stream cuda.Stream) Target {
	if stream == cuda.StreamLegacy {
		return nullStream
	}
	return Target{kind: oneStream, stream: stream}
}

// Event is the work recorded in an event.
func Event(event cuda.Event) Target { return Target{kind: oneEvent, event: event} }

// Everything is the work queued in the context.
func Everything() Target { return Target{kind: wholeContext} }

// Handle returns the target's stream or event. For the whole context, it returns neither.
func (t Target) Handle() (stream cuda.Stream, isStream bool, event cuda.Event) {
	return t.stream, t.kind == oneStream, t.event
}
