package wait

import (
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/predict"
)

// The methods in this file need Engine.run around them.

// firstLook also fixes which work the wait is for, where that is cheap.
func (w *waiter) firstLook() error {
	if w.target.kind == wholeContext {
		if err := w.mark(); err != nil {
			return err
		}
	}
	if err := w.query(); err != nil || w.done {
		return err
	}
	if w.target.kind == oneStream && (w.fed || !w.engine.crowded()) {
		if err := w.mark(); err != nil {
			return err
		}
	}
	return w.planNextLook(true)
}

func (w *waiter) look() error {
	if err := w.query(); err != nil {
		return err
	}
	if !w.done {
		return w.planNextLook(false)
	}
	if w.target.kind == oneStream && w.marker != 0 && w.engine.crowded() {
		// In a crowd, only a fed stream is worth a marker from the start.
		idle, _ := w.target.query(w.engine.Driver)
		w.fed = !idle
	}
	return nil
}

// query asks the driver once, and narrows down when the work ended.
func (w *waiter) query() (err error) {
	before := w.elapsed()
	if w.marker != 0 {
		w.done, err = w.engine.Driver.EventQuery(w.marker)
	} else {
		w.done, err = w.target.query(w.engine.Driver)
	}
	if w.done {
		w.span.Done = w.elapsed()
	} else {
		w.span.Busy = before
	}
	return err
}

func (w *waiter) planNextLook(first bool) error {
	elapsed := w.span.Busy
	if w.target.kind == oneStream && w.marker == 0 && w.plan.Overdue(elapsed) {
		if err := w.mark(); err != nil {
			return err
		}
	}
	if w.wantsAlarm(elapsed) {
		if err := w.setAlarm(first); err != nil {
			return err
		}
	}
	if w.style.polls() {
		w.next = predict.Look{At: elapsed}
	} else {
		w.next = w.plan.Next(elapsed)
	}
	return nil
}

func (w *waiter) wantsAlarm(elapsed time.Duration) bool {
	if w.alarm != nil {
		return false
	}
	// An event that others keep recording again may never be seen done, but an
	// alarm holds on to one recording.
	if w.target.kind == oneEvent && (predict.Plan{}).WantsAlarm(elapsed) {
		return true
	}
	return !w.style.polls() && !w.engine.crowded() && w.plan.WantsAlarm(elapsed)
}

// mark records an event behind the target's work. From then on it does not
// matter what else is queued on the stream, or whether a capture begins there.
func (w *waiter) mark() (err error) {
	e := w.engine
	e.mu.Lock()
	marker, ok := e.markers.take()
	e.mu.Unlock()
	if !ok {
		if marker, err = e.Driver.EventCreate(cuda.EventDisableTiming); err != nil {
			return err
		}
	}
	w.marker = marker
	return e.record(marker, w.target)
}
