package wait

import "github.com/cudactx/cudactx/internal/predict"

// The methods in this file need Engine.run around them.

// firstLook also fixes which work the wait is for.
func (w *waiter) firstLook() (err error) {
	e := w.engine
	if w.marker == 0 {
		if w.marker, err = e.Driver.EventCreate(markerFlags); err != nil {
			return err
		}
	}
	if err = e.mark(w.marker, w.target); err == nil {
		err = w.look()
	}
	if w.target.kind == wholeContext {
		return err
	}
	return blameCapture(err)
}

func (w *waiter) look() error {
	if err := w.query(); err != nil || w.done {
		return err
	}
	elapsed := w.span.Busy
	if w.style.polls() {
		w.next = predict.Look{At: elapsed}
		return nil
	}
	if elapsed >= w.alarmAfter && w.plan().WantsAlarm(elapsed) && !w.engine.crowded() {
		w.setAlarm()
	}
	w.next = w.plan().Next(elapsed)
	return nil
}

// query asks the driver once, and narrows down when the work ended.
func (w *waiter) query() (err error) {
	before := w.elapsed()
	if w.done, err = w.engine.Driver.EventQuery(w.marker); w.done {
		w.span.Done = w.elapsed()
	} else {
		w.span.Busy = before
	}
	return err
}
