package wait

import (
	"errors"
	"slices"

	"github.com/cudactx/cudactx/cuda"
)

// In two cases a marker would stand for more work than the driver's own wait waits for. The target
// itself is then watched: it is queried too, for as long as its waiter keeps it alive. That is not the
// rule, since such a query also sees later work, and can harm a capture that begins just before it.
//
// The functions here need Engine.run and the claim.

// watch is why a target is queried besides its marker.
type watch uint8

const (
	notWatched watch = iota
	// The event's marker comes from a helper stream that was waiting for other work already.
	sharedHelper
	// The stream is a blocking one, and the null stream has work, behind which a marker would go. So the
	// marker is a probe: it stands for that work, and is recorded on the stream once that has finished.
	firstProbe
	// The null stream has had more work since. That is behind the stream's, so this probe is the last.
	lastProbe
)

// markEvent copies the event's recording into the marker.
func (e *Engine) markEvent(w *Work) error {
	behind, err := e.helpers.copyRecording(e.calls(), w.marker, w.Target.event, &w.targetGone)
	// Waits that overlap on one event are for one recording, as a rule, and so lose nothing by their
	// shared helper. Not watching them keeps them to that recording.
	if behind == otherEvents || (behind == sameEvent && !e.othersAwait(w)) {
		w.watch = sharedHelper
	}
	return err
}

// othersAwait reports whether other work of the same target has a waiter.
func (e *Engine) othersAwait(w *Work) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.unended, func(other *Work) bool { return other != w && other.Target == w.Target && other.isAwaited() })
}

// markBlockingStream records a marker or a probe, unless it finds the work finished.
func (e *Engine) markBlockingStream(w *Work) error {
	calls := e.calls()
	if err := calls.EventRecord(w.marker, e.probeStream); err != nil {
		return err
	}
	nullIsIdle, err := calls.EventQuery(w.marker)
	switch {
	case err != nil:
		return err
	case nullIsIdle:
	case w.watch == firstProbe:
		w.watch = lastProbe
		return nil
	case w.soleWaiter != nil:
		w.watch = firstProbe
		return nil
	default: // a Pending may outlive its stream, so this is the one chance to ask
		if w.outcome.finished, err = e.queryTarget(w); w.outcome.finished || err != nil {
			return err
		}
	}
	return e.recordOnStream(w)
}

func (e *Engine) recordOnStream(w *Work) error {
	if w.targetGone.Load() {
		return ErrStopped
	}
	w.watch = notWatched
	return e.calls().EventRecord(w.marker, w.Target.stream)
}

// queryWatched is Engine.query for work that is watched.
func (e *Engine) queryWatched(w *Work) (finished bool, err error) {
	if finished, err = e.queryTarget(w); finished || err != nil {
		return finished, err
	}
	if w.watch == sharedHelper {
		return e.query(w.marker)
	}
	if reached, err := e.calls().EventQuery(w.marker); !reached || e.checkTarget(w) != nil {
		return false, err
	}
	if w.watch == firstProbe {
		err = e.markBlockingStream(w)
	} else {
		err = e.recordOnStream(w)
	}
	if err == nil && w.watch == notWatched {
		err = e.checkTarget(w) // a capture may have taken the marker, which a query would then invalidate
	}
	if errors.Is(err, ErrStopped) { // the waiter is leaving, and has its own result
		return false, nil
	}
	if err != nil || w.watch != notWatched {
		return false, err
	}
	return e.query(w.marker)
}

// queryTarget asks the stream or event itself. It says unfinished while that is part of a capture, or may be gone.
func (e *Engine) queryTarget(w *Work) (finished bool, err error) {
	if err := e.checkTarget(w); errors.Is(err, ErrCapturing) || w.targetGone.Load() {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if w.Target.kind == oneEvent {
		finished, err = e.calls().EventQuery(w.Target.event)
	} else {
		finished, err = e.calls().StreamQuery(w.Target.stream)
	}
	if finished && e.unusedStream != 0 {
		// This flushes printf. The target's own wait might meet new work, and could not be called off.
		err = e.calls().StreamSynchronize(e.unusedStream)
	}
	return finished, err
}

// isBlocking reports whether a stream follows the null stream's work, and a probe can be made of that.
func (e *Engine) isBlocking(stream cuda.Stream) (bool, error) {
	if stream == 0 || e.probeStream == 0 {
		return false, nil
	}
	flags, err := e.Driver.StreamFlags(stream)
	if err != nil && errors.Is(err, cuda.ErrorNotSupported) {
		return false, nil
	}
	return flags&cuda.StreamNonBlocking == 0, err
}
