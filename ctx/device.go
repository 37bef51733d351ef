package cudactx

import (
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/timer"
	"github.com/cudactx/cudactx/internal/wait"
)

// device is one of a manager's GPUs: its primary context, and the totals of its waits.
type device struct {
	*primary.Device
	driver   *cuda.Driver
	counters wait.Counters
	observe  func(wait.Report) // or nil
}

func newDevice(config primary.Config, ordinal int, observe func(WaitReport)) *device {
	d := &device{driver: config.Driver}
	d.Device, d.observe = primary.New(config, ordinal, d.newEngine), d.reportTo(observe)
	return d
}

// newEngine puts the waits on the fake clock inside a testing/synctest bubble.
func (d *device) newEngine(a *primary.Activation) primary.Attachment {
	config := wait.Config{
		Driver: d.driver, Context: a.Handle, Binding: a.Binding, Alive: a.Alive, Counters: &d.counters,
		Observe: d.observe, Clock: timer.System{}, SleepPermits: wait.ProcessPermits,
	}
	if timer.InBubble() {
		config.Clock, config.SleepPermits = timer.Fake{}, wait.FixedPermits()
	}
	engine := wait.New(config)
	engine.Prepare()
	return engine
}

// engineOf returns what newEngine made for the activation.
func engineOf(a *primary.Activation) *wait.Engine { return a.Attachment.(*wait.Engine) }
