package wait

import (
	"errors"

	"github.com/cudactx/cudactx/cuda"
)

// All the functions here but queryAll need Engine.run.

// query asks the driver once whether a marker has been reached.
func (e *Engine) query(marker cuda.Event) (finished bool, err error) {
	finished, err = e.calls().EventQuery(marker)
	return finished, e.afterQuery(marker, finished, err)
}

// afterQuery makes the calls that a query's answer asks for, and returns the error to report.
func (e *Engine) afterQuery(marker cuda.Event, finished bool, err error) error {
	if finished {
		// This has nothing to wait for. Unlike a query, it trims memory pools and flushes printf.
		return e.calls().EventSynchronize(marker)
	}
	if err != nil && errors.Is(err, cuda.ErrorInvalidValue) {
		// A capture can begin and end between mark's two checks, and take the marker with it.
		// The driver then calls the marker invalid, whatever is asked.
		if _, again := e.Driver.EventIsCaptured(marker); errors.Is(again, cuda.ErrorInvalidValue) {
			return blameCapture(err)
		}
	}
	return err
}

// queryOnSchedule is query for claimed work, and tells its schedule the time and the answer.
func (e *Engine) queryOnSchedule(w *Work) (err error) {
	before := e.Clock.Now()
	watched := w.watch != notWatched
	if watched {
		w.outcome.finished, err = e.queryWatched(w)
	} else {
		w.outcome.finished, err = e.calls().EventQuery(w.marker)
	}
	after := e.Clock.Now()
	if w.step.Sleep == 0 {
		w.polled.Add(int64(after - w.queryAt))
	}
	w.queryAt = after
	if w.outcome.finished {
		w.outcome.span, w.outcome.timed = w.schedule.Done(after-w.markedAt), true
	} else {
		w.schedule.Busy(before - w.markedAt)
		e.publishNowAndThen(w, after)
	}
	if watched {
		return err
	}
	return e.afterQuery(w.marker, w.outcome.finished, err)
}

// queryOffSchedule queries claimed work that has no waiter. The work may have finished long
// ago, so nothing is learnt about its length.
func (e *Engine) queryOffSchedule(w *Work) (err error) {
	w.outcome.finished, err = e.query(w.marker)
	return err
}

// queryAll enters the context once for a batch of claimed work, and sets each outcome.
func (e *Engine) queryAll(batch []*Work, query func(*Work) error) {
	failure := e.run(func() error {
		for _, w := range batch {
			w.outcome.err = e.blameReset(query(w))
		}
		return nil
	})
	for _, w := range batch {
		if w.outcome.err == nil {
			w.outcome.err = failure
		}
	}
}
