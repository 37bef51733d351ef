package cudactx

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/wait"
)

// device is one GPU as one manager sees it.
type device struct {
	manager *Manager
	ordinal int
	log     *slog.Logger

	// These are fixed once Open has returned.
	identity
	unidentified error

	wish     atomic.Pointer[wish]
	counters wait.Counters

	// activating admits one Retain at a time, and is taken before turn.
	activating *gate
	*shared

	// The turn guards these.
	ours    bool // we created the context's present life, which is oursID
	oursID  cuda.ContextID
	drifted bool // so that drift is logged once

	mu          sync.Mutex // never held across a driver call
	current     *activation
	activations int // driver retains that we hold, stale ones too
	lastErr     error
}

type identity struct {
	handle cuda.Device
	info   cuda.DeviceInfo
}

func newDevice(m *Manager, ordinal int) *device {
	d := &device{
		manager: m, ordinal: ordinal, log: m.log.With("device", ordinal),
		activating: newGate(), shared: sharedFor(m.driver, ordinal),
	}
	d.wish.Store(new(wish))
	return d
}

func (d *device) identify() (id identity, err error) {
	if id.handle, err = d.manager.driver.Device(d.ordinal); err == nil {
		id.info, err = d.manager.driver.DeviceInfo(id.handle)
	}
	return id, err
}

func (d *device) inTurn(ctx context.Context, fn func() error) error {
	if d.unidentified != nil {
		return d.unidentified
	}
	if err := d.turn.lock(ctx); err != nil {
		return err
	}
	defer d.turn.unlock()
	return fn()
}

// record keeps the outcome of the latest operation, for Status.
func (d *device) record(err error) {
	if calledOff(err) {
		return
	}
	if err != nil {
		d.log.Warn("cudactx: device failed", "error", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastErr = err
}

// reset needs the turn.
func (d *device) reset() error {
	if d.holds.Load() > 0 {
		return ErrHeld
	}
	if err := d.manager.driver.PrimaryCtxReset(d.handle); err != nil {
		return err
	}
	d.log.Info("cudactx: context reset")
	return d.rearm()
}
