package cudactx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/deadline"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/timer"
	"github.com/cudactx/cudactx/internal/wait"
)

// device is one of a manager's GPUs: its primary context, and the totals of its waits.
type device struct {
	*primary.Device
	driver   *cuda.Driver
	counters wait.Counters
	observe  func(wait.Report) // or nil

	inDriverAtOpen control.Totals              // which Stats leaves out
	engine         atomic.Pointer[wait.Engine] // of the latest activation, or nil
	oldestLock     *deadline.Mutex             // lets one goroutine at a time ask the driver for oldestWork
}

func newDevice(config primary.Config, ordinal int, observe func(WaitReport)) *device {
	d := &device{driver: config.Driver, oldestLock: deadline.NewMutex()}
	d.Device, d.observe = primary.New(config, ordinal, d.newEngine), d.reportTo(observe)
	d.inDriverAtOpen = d.waitsInDriver()
	return d
}

// newEngine puts the waits on the fake clock inside a testing/synctest bubble.
func (d *device) newEngine(a *primary.Activation) primary.Attachment {
	config := wait.Config{
		Driver: d.driver, Context: a.Handle, Binding: a.Binding, Alive: a.Alive, Counters: &d.counters,
		Observe: d.observe, Shim: d.shimForWaits, Clock: timer.System{}, SleepPermits: wait.ProcessPermits,
	}
	if timer.InBubble() {
		config.Clock, config.SleepPermits = timer.Fake{}, wait.FixedPermits()
	}
	engine := wait.New(config)
	engine.Prepare()
	d.engine.Store(engine)
	return engine
}

// engineOf returns what newEngine made for the activation.
func engineOf(a *primary.Activation) *wait.Engine { return a.Attachment.(*wait.Engine) }

// oldestWorkTimeout is how long Status gives the driver to say which work has finished.
const oldestWorkTimeout = 250 * time.Millisecond

// oldestWork is Status.OldestWork. If the driver does not answer, all work counts as unfinished.
func (d *device) oldestWork() time.Duration {
	engine := d.engine.Load()
	if engine == nil || engine.OldestUnended() == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), oldestWorkTimeout)
	defer cancel()
	_, _ = deadline.Alone(ctx, d.oldestLock, func() (none struct{}, _ error) {
		engine.QueryOldest()
		return none, nil
	})
	return engine.OldestUnended()
}
