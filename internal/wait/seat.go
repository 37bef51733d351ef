package wait

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/internal/timer"
)

// seat is the right to nap or poll on the waiter's own thread.
type seat struct {
	timer    timer.Timer
	sliceEnd time.Duration // on timer.Now
}

// seatsTaken counts across all devices. A napping thread keeps its share of
// GOMAXPROCS, so at most half of it is spent on seats.
var seatsTaken atomic.Int32

const (
	// timeSlice is a little less than the 10 ms after which Go preempts a goroutine.
	// Being preempted in a system call sets the runtime's monitor thread waking
	// every few dozen microseconds, which doubles a nap's cost, so we yield first.
	timeSlice = 9500 * time.Microsecond
	// yieldTime is enough for a yield to wake another thread and come back.
	yieldTime = 100 * time.Microsecond
	// pollBurst is how long polling goes on between checks for cancellation.
	pollBurst = 50 * time.Microsecond
)

func (w *waiter) takeSeat() bool {
	e := w.engine
	if e.crowded() {
		w.leaveSeat()
		return false
	}
	if w.seat != nil {
		return true
	}
	if seatsTaken.Add(1) > e.seatLimit {
		seatsTaken.Add(-1)
		return false
	}
	e.mu.Lock()
	w.seat, _ = e.seats.take()
	e.mu.Unlock()
	if w.seat == nil {
		w.seat = &seat{timer: timer.New(timer.HoldThread)}
	}
	return true
}

func (w *waiter) leaveSeat() {
	if w.seat == nil {
		return
	}
	w.engine.mu.Lock()
	w.engine.seats.put(w.seat)
	w.engine.mu.Unlock()
	w.seat = nil
	seatsTaken.Add(-1)
}

// napOrPoll passes the time until the next look, or part of it, and looks.
func (w *waiter) napOrPoll() error {
	e, before := w.engine, w.elapsed()
	if w.next.At-before > yieldTime && w.start+w.next.At > w.seat.sliceEnd {
		runtime.Gosched()
		away := w.elapsed() - before
		w.asleep, before = w.asleep+away, before+away
		w.seat.sliceEnd = w.start + before + timeSlice
		if away > timeSlice/5 { // the scheduler is busy, and then yielding only loses our turn
			w.seat.sliceEnd += 100 * away
		}
	}

	remaining := w.next.At - before
	nap := remaining
	if w.style != Block {
		nap = e.naps.Nap(remaining, w.next.Punctual)
	}
	switch {
	case nap > 0:
		w.seat.timer.Set(nap)
		w.seat.timer.Wait()
		slept := w.elapsed() - before
		w.asleep += slept
		e.naps.Observe(remaining, slept-nap)
	case w.style != Block:
		return e.run(w.poll)
	}
	return e.run(w.look)
}

// poll looks without pause, for as long as no nap would fit in between.
func (w *waiter) poll() error {
	for until := w.elapsed() + pollBurst; ; {
		if err := w.look(); err != nil || w.done {
			return err
		}
		if w.span.Busy > until || w.next.At-w.span.Busy > pollBurst {
			return nil
		}
		if w.style == Yield {
			timer.YieldThread()
		}
	}
}
