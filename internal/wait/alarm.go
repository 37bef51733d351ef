package wait

import (
	"context"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/predict"
)

const (
	// mostAlarms bounds the threads that sleep in the driver. It is more than
	// fewWaiters because an alarm rings after a punctual waiter has left.
	mostAlarms = 2 * fewWaiters
	// shortestPark is the least that is worth a Go timer, which counts in
	// milliseconds. It is also the longest that a nap can delay a cancellation.
	shortestPark = 3 * time.Millisecond
	// alarmLag is how late an interrupt is taken to be, at most.
	alarmLag = time.Millisecond
)

// alarm is a thread that sleeps in the driver, on a blocking event behind the
// work. Nothing of it runs in the user's stream, so a busy Go scheduler cannot
// stall the GPU. It cannot be called off: without an owner, it rings for nobody.
type alarm struct {
	engine *Engine
	bell   cuda.Event
	relay  cuda.Stream
	owner  *waiter // guarded by Engine.mu
	sleep  func()  // sleepUntilRung, bound once so that starting it does not allocate
}

// setAlarm does nothing if all alarms are in use. It needs Engine.run.
func (w *waiter) setAlarm(atStart bool) error {
	e := w.engine
	e.mu.Lock()
	a, ok := e.alarms.take()
	if !ok && e.alarmCount < mostAlarms {
		e.alarmCount++
		a = &alarm{engine: e}
		a.sleep = a.sleepUntilRung
	}
	e.mu.Unlock()
	if a == nil {
		return nil
	}
	if err := a.placeBehind(w, atStart); err != nil {
		a.ring(nil)
		return err
	}
	e.mu.Lock()
	a.owner = w
	e.mu.Unlock()
	w.alarm, w.plan.Alarmed = a, true
	e.helpers.Add(1)
	go a.sleep()
	return nil
}

func (a *alarm) placeBehind(w *waiter, atStart bool) (err error) {
	driver := a.engine.Driver
	if a.bell == 0 {
		if a.bell, err = driver.EventCreate(cuda.EventBlockingSync | cuda.EventDisableTiming); err != nil {
			return err
		}
	}
	if w.target.kind == oneStream && (atStart || w.marker == 0) || w.target.kind == wholeContext && atStart {
		return a.engine.record(a.bell, w.target)
	}

	// The work is known only by a plain event, on which the driver would spin.
	// A stream of our own passes it on to the blocking one.
	if a.relay == 0 {
		if a.relay, err = driver.StreamCreate(cuda.StreamNonBlocking); err != nil {
			return err
		}
	}
	event := w.marker
	if event == 0 {
		event = w.target.event
	}
	if err := driver.StreamWaitEvent(a.relay, event); err != nil {
		return err
	}
	return driver.EventRecord(a.bell, a.relay)
}

func (a *alarm) sleepUntilRung() {
	e := a.engine
	defer e.helpers.Done()
	a.ring(e.run(func() error { return e.Driver.EventSynchronize(a.bell) }))
}

// ring tells the owner, if there still is one, and frees the alarm.
func (a *alarm) ring(err error) {
	a.engine.mu.Lock()
	defer a.engine.mu.Unlock()
	if a.owner != nil {
		a.owner.rung <- err
		a.owner = nil
	}
	a.engine.alarms.put(a)
}

func (a *alarm) destroy() {
	if a.bell != 0 {
		_ = a.engine.Driver.EventDestroy(a.bell)
	}
	if a.relay != 0 {
		_ = a.engine.Driver.StreamDestroy(a.relay)
	}
}

// dropAlarm needs Engine.mu.
func (w *waiter) dropAlarm() {
	if w.alarm != nil && w.alarm.owner == w {
		w.alarm.owner = nil
	}
	if len(w.rung) > 0 {
		<-w.rung //nolint:errcheck // the wait has already ended some other way
	}
}

// canPark is true when the alarm has rung, or leaves nothing to do for a while.
func (w *waiter) canPark() bool {
	return w.alarm != nil && (len(w.rung) > 0 || w.next.At-w.elapsed() >= shortestPark)
}

// park frees the thread until the alarm rings or the next look draws near.
func (w *waiter) park(ctx context.Context, stop <-chan struct{}) error {
	e, before := w.engine, w.elapsed()
	remaining := w.next.At - before
	nap := e.parks.Nap(remaining, true)
	if w.parking == nil {
		w.parking = time.NewTimer(predict.Never)
	}
	if w.next.At != predict.Never {
		w.parking.Reset(nap)
	}
	defer w.parking.Stop()

	select {
	case err := <-w.rung:
		w.done, w.span.Done = err == nil, w.elapsed()
		w.span.Busy = max(w.span.Busy, w.span.Done-alarmLag)
		w.asleep += w.span.Done - before
		return err
	case <-w.parking.C:
		slept := w.elapsed() - before
		w.asleep += slept
		e.parks.Observe(remaining, slept-nap)
		return e.run(w.look)
	case <-ctx.Done():
	case <-stop:
	}
	w.asleep += w.elapsed() - before
	return interrupted(ctx, stop)
}
