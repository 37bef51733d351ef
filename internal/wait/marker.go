package wait

import (
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/cuda"
)

// markerFlags make an event that costs the GPU nothing. One with a timestamp or
// an interrupt holds one of the hardware queues until it is reached.
const markerFlags = cuda.EventDisableTiming

// mark makes the work's marker stand for its target's present work. From then on it
// does not matter what else is queued or recorded, or whether a capture begins. On a
// driver that cannot mark a whole context, the work is left without a marker.
// It needs Engine.run and the claim.
func (e *Engine) mark(w *Work) error {
	ofContext := w.Target.kind == wholeContext
	if e.waitsInDriver(w) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.freeMarkerLocked(w)
		return nil
	}
	if w.marker == 0 {
		marker, err := e.Driver.EventCreate(markerFlags)
		if err != nil {
			return err
		}
		w.marker = marker
	}
	// The driver can crash when a stream or an event is used just as its capture ends.
	if err := e.checkTarget(w); err != nil {
		return err
	}
	err := e.record(w)
	if ofContext && err != nil && errors.Is(err, cuda.ErrorNotSupported) {
		e.noContextRecord.Store(true)
		return e.mark(w)
	}
	// A capture may have begun since the check, and taken the marker. A query would invalidate
	// that capture. Recording the whole context has done so already, which nothing can prevent.
	if err == nil && !ofContext && !w.outcome.finished {
		err = e.checkTarget(w)
	}
	if err != nil { // the marker may be part of a capture, so it cannot be reused
		_ = e.Driver.EventDestroy(w.marker) // if this fails, it goes with the context
		w.marker = 0
	}
	return err
}

// checkTarget fails if the work's target is part of a graph capture, or may be gone.
func (e *Engine) checkTarget(w *Work) error {
	switch {
	case w.targetGone.Load():
		return ErrStopped
	case w.Target.kind == oneEvent:
		captured, err := e.Driver.EventIsCaptured(w.Target.event)
		if captured {
			return ErrCapturing
		}
		return blameCapture(err)
	default:
		return refuseCapture(e.Driver, w.Target.stream)
	}
}

// record records the marker behind the work, or begins to watch the target.
func (e *Engine) record(w *Work) error {
	switch {
	case w.targetGone.Load(): // its waiter left while the driver held up checkTarget
		return ErrStopped
	case w.Target.kind == wholeContext:
		return e.Driver.CtxRecordEvent(e.Context, w.marker)
	case w.Target.kind == oneEvent:
		return e.markEvent(w)
	}
	blocking, err := e.isBlocking(w.Target.stream)
	switch {
	case err != nil:
		return err
	case blocking:
		return e.markBlockingStream(w)
	default:
		return e.recordOnStream(w)
	}
}

// refuseCapture returns ErrCapturing for a stream that is capturing, and does not harm the
// capture. For the null stream it covers all blocking streams.
func refuseCapture(driver *cuda.Driver, stream cuda.Stream) error {
	capturing, err := driver.StreamIsCapturing(stream)
	if capturing || (err != nil && errors.Is(err, cuda.ErrorStreamCaptureImplicit)) {
		return ErrCapturing
	}
	if err != nil && errors.Is(err, cuda.ErrorNotSupported) { // a driver without graph capture
		return nil
	}
	return err
}

// blameCapture adds ErrCapturing to an invalid-value error, which is the driver's answer to an
// event whose capture has ended. It is for calls in which only an event can be invalid.
func blameCapture(err error) error {
	if err != nil && errors.Is(err, cuda.ErrorInvalidValue) {
		return fmt.Errorf("%w (%w)", ErrCapturing, err)
	}
	return err
}
