package wait

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/predict"
	"github.com/cudactx/cudactx/internal/timer"
)

// waiter is one wait. Its own goroutine owns it, except while it is in the crowd.
// Waiters are reused, so that a wait does not allocate.
type waiter struct {
	progress
	engine   *Engine
	marker   cuda.Event  // stands in for the target
	returned chan error  // from the crowd or the barrier
	leaving  atomic.Bool // asks the crowd to hand it back
}

// progress is the part of a waiter that starts afresh with each wait.
type progress struct {
	target Target
	style  Style
	start  time.Duration // on timer.Now; the times below count from it
	window predict.Window
	next   predict.Look
	span   predict.Span
	asleep time.Duration
	done   bool
	seat   *seat
	alarm  *alarm
	// alarmAfter keeps an alarm from being tried for at every look.
	alarmAfter time.Duration
}

func (e *Engine) newWaiter(target Target, style Style) *waiter {
	start := timer.Now()
	e.mu.Lock()
	w, ok := e.idle.take()
	window := e.memory.recall(target)
	e.mu.Unlock()
	if !ok {
		w = &waiter{engine: e, returned: make(chan error, 1)}
	}
	w.progress = progress{target: target, style: style, start: start, window: window}
	return w
}

func (w *waiter) elapsed() time.Duration { return timer.Now() - w.start }

func (w *waiter) plan() predict.Plan {
	return predict.Plan{Window: w.window, Frugal: w.style == Block, Alarmed: w.alarm != nil}
}

func (w *waiter) wait(ctx context.Context, stop <-chan struct{}) error {
	if w.target.kind == wholeContext && !w.engine.canRecordContext {
		return w.engine.barrier.await(ctx, stop, w)
	}
	err := w.engine.runInTurn(w.firstLook)
	for err == nil && !w.done {
		if err = interrupted(ctx, stop); err != nil {
			break
		}
		switch {
		case w.canPark():
			w.leaveSeat()
			err = w.park(ctx, stop)
		case w.takeSeat():
			err = w.napOrPoll()
		default:
			err = w.engine.crowd.await(ctx, stop, w)
		}
	}
	return err
}

func interrupted(ctx context.Context, stop <-chan struct{}) error {
	select {
	case <-stop:
		return ErrStopped
	default:
		return ctx.Err()
	}
}

// retire learns from a wait, and gives back what it used.
func (e *Engine) retire(w *waiter, err error) {
	e.Counters.add(w.stats(err))
	w.leaveSeat()
	if w.alarm != nil {
		w.alarm.taken.Store(false)
	}

	e.mu.Lock()
	if w.done && err == nil {
		e.memory.remember(w.target, w.span)
	}
	surplus := len(e.idle) >= mostIdle
	if !surplus {
		e.idle.put(w)
	}
	e.mu.Unlock()

	if surplus {
		e.free(func() { e.destroyEvent(w.marker) })
	}
}

func (w *waiter) stats(err error) Stats {
	s := Stats{Waits: 1, Asleep: w.asleep, Polling: w.elapsed() - w.asleep}
	if err != nil || w.style.polls() || w.window == (predict.Window{}) {
		return s
	}
	if w.span.Busy > w.window.To {
		s.EarlyPredictions = 1
	} else if w.span.Done < w.window.From {
		s.LatePredictions = 1
	}
	return s
}
