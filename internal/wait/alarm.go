package wait

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/timer"
)

const (
	// mostAlarms leaves half of the driver's eight hardware queues alone: each
	// alarm holds one up until its work ends, even after its waiter has left.
	mostAlarms = 4
	// shortestPark is the least that is worth a trip through Go's scheduler.
	shortestPark = time.Millisecond
	// alarmLag is how late an interrupt is taken to be, at most.
	alarmLag = time.Millisecond
)

// alarm has the driver ring a bell when the work ends. The ringing runs no Go code
// and is not in the user's stream, so a busy scheduler cannot stall the GPU. It
// cannot be called off, so a ring is only ever a reason to look.
type alarm struct {
	taken atomic.Bool // whoever sets it owns the rest
	bell  timer.Bell
	rang  cuda.Event // behind the last ring
	args  [3]uintptr // kept here so that the call does not allocate
	woken chan struct{}
	// listen is bound once, so that starting it does not allocate.
	listen func()
}

// setAlarm may fail, since looks do the same job at more cost. It needs Engine.run.
func (w *waiter) setAlarm() {
	e := w.engine
	w.alarmAfter = 2 * w.span.Busy
	for i := range e.alarms {
		a := &e.alarms[i]
		if !a.taken.CompareAndSwap(false, true) {
			continue
		}
		if a.pending(e.Driver) {
			a.taken.Store(false)
			continue
		}
		w.alarmAfter = math.MaxInt64 // a refusal would only be repeated
		if a.placeBehind(e, w.marker) == nil {
			w.alarm = a
		} else {
			a.taken.Store(false)
		}
		return
	}
}

func (a *alarm) pending(driver *cuda.Driver) bool {
	if a.rang == 0 {
		return false
	}
	done, _ := driver.EventQuery(a.rang) // the waiter's own query will show a fault
	return !done
}

func (a *alarm) placeBehind(e *Engine, marker cuda.Event) (err error) {
	if e.launchHostFunc == nil {
		return cuda.ErrorNotSupported
	}
	if a.bell == nil {
		if a.bell, err = timer.NewBell(); err != nil {
			return err
		}
		a.woken = make(chan struct{})
		a.listen = func() {
			a.bell.Wait()
			a.woken <- struct{}{}
		}
	}
	if a.rang == 0 {
		if a.rang, err = e.Driver.EventCreate(markerFlags); err != nil {
			return err
		}
	}
	return e.relay.follow(marker, func(relay cuda.Stream) error {
		ring, argument := a.bell.Ringer()
		a.args = [...]uintptr{uintptr(relay), ring, argument}
		if err := e.launchHostFunc.Call(a.args[:]...); err != nil {
			return err
		}
		return e.Driver.EventRecord(a.rang, relay)
	})
}

// canPark is true when an alarm leaves nothing to do for a while.
func (w *waiter) canPark() bool { return w.alarm != nil && w.next.At-w.elapsed() >= shortestPark }

// park frees the thread until the alarm rings or the next look draws near, and looks.
func (w *waiter) park(ctx context.Context, stop <-chan struct{}) error {
	e, a, before := w.engine, w.alarm, w.elapsed()
	remaining := w.next.At - before
	nap := e.parks.Nap(remaining, w.next.Punctual)
	a.bell.Set(nap)
	if err := e.run(w.query); err != nil || w.done { // Set forgets a ring that has come already
		return err
	}

	go a.listen()
	select {
	case <-a.woken:
	case <-ctx.Done():
		a.stopListening()
	case <-stop:
		a.stopListening()
	}
	slept := w.elapsed() - before
	w.asleep += slept
	if slept >= nap {
		e.parks.Observe(remaining, slept-nap)
	}
	err := e.run(w.look)
	if w.done {
		w.span.Busy = max(w.span.Busy, w.span.Done-alarmLag)
	}
	return err
}

func (a *alarm) stopListening() {
	a.bell.Set(0)
	<-a.woken
}
