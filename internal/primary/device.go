package primary

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// Config is what a manager asks of each of its devices.
type Config struct {
	Driver *cuda.Driver
	Log    *slog.Logger
	// KeepForeign leaves a context alone if other code created it.
	KeepForeign bool
	// ExtraBits and Limits are set on each life of the context.
	ExtraBits flags.Bits
	Limits    map[cuda.Limit]uint64
	// ModeError makes the error for a driver that will not change an active context's flags.
	ModeError func(wanted, actual flags.Mode, cause error) error
}

// Wanted is the mode that a manager wants for a device, and why.
type Wanted struct {
	flags.Choice
	FromEnvironment bool
}

// Device is one GPU as one manager sees it. It is safe for concurrent use once
// Identify has returned.
type Device struct {
	config     Config
	ordinal    int
	attach     func(*Activation) Attachment
	shared     *shared
	retainLock *deadline.Mutex
	tagCalls   tagCalls

	// Identify sets these.
	identity
	unidentified error
	// latestInfo is what Status read last, or nil before that.
	latestInfo atomic.Pointer[cuda.DeviceInfo]

	// The state lock guards these.
	created     bool // this manager created the context's present life, which is createdID
	createdID   cuda.ContextID
	driftLogged bool        // so that one drift is logged once, however often Status is called
	leftAlone   atomic.Bool // what leavesAloneLocked said at the last read; loading it needs no lock

	// shared.mu guards these, and the writes to wanted.
	wanted       atomic.Pointer[Wanted]
	wantedOrder  Order // of the change that it came from
	current      *Activation
	retains      int // driver retains that this manager holds, stale ones too
	lastErr      error
	fault        error                   // the last one seen, until the context is seen healthy or is reset
	connectLocks map[int]*deadline.Mutex // by the peer's ordinal
}

type identity struct {
	handle cuda.Device
	info   cuda.DeviceInfo
}

// New returns a Device, and makes no driver call. attach is called for each new activation, before
// anyone can share it.
func New(config Config, ordinal int, attach func(*Activation) Attachment) *Device {
	config.Log = config.Log.With("device", ordinal)
	d := &Device{
		config: config, ordinal: ordinal, attach: attach,
		shared: processFor(config.Driver).device(ordinal), retainLock: deadline.NewMutex(), tagCalls: findTagCalls(config.Driver),
		connectLocks: map[int]*deadline.Mutex{},
	}
	d.wanted.Store(new(Wanted))
	return d
}

// Identify reads the device's identity. If that fails, so does every later operation.
func (d *Device) Identify(ctx context.Context) error {
	d.identity, d.unidentified = deadline.Alone(ctx, d.shared.stateLock, func() (id identity, err error) {
		id.handle, err = d.config.Driver.Device(d.ordinal)
		if err != nil {
			return id, err
		}
		id.info, err = d.config.Driver.DeviceInfo(id.handle)
		return id, err
	})
	d.record(d.unidentified)
	return d.unidentified
}

// Ordinal returns the device's number.
func (d *Device) Ordinal() int { return d.ordinal }

// Unidentified returns the error of Identify.
func (d *Device) Unidentified() error { return d.unidentified }

// FirstInfo returns what Identify read. It is zero for a device that would not identify itself.
func (d *Device) FirstInfo() cuda.DeviceInfo { return d.info }

// Info is FirstInfo as Status last read it. The two differ once the process has been restored
// from a checkpoint onto another GPU, or an administrator has changed the compute mode.
func (d *Device) Info() cuda.DeviceInfo {
	if latest := d.latestInfo.Load(); latest != nil {
		return *latest
	}
	return d.info
}

// Wanted returns what the newest committed change asked for. It takes no lock.
func (d *Device) Wanted() Wanted { return *d.wanted.Load() }

func (d *Device) withStateLock(ctx context.Context, fn func() error) error {
	if d.unidentified != nil {
		return d.unidentified
	}
	if err := d.shared.stateLock.Lock(ctx); err != nil {
		return err
	}
	defer d.shared.stateLock.Unlock()
	return fn()
}

// record keeps an operation's outcome for Status. A cancellation or a deadline is not
// kept, since it says nothing about the device: Status finds out for itself whether that hangs.
func (d *Device) record(err error) {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, ErrHeld):
	case errors.Is(err, context.DeadlineExceeded):
		d.config.Log.Warn("cudactx: gave up waiting for the device", "error", err)
	default:
		if err != nil {
			d.config.Log.Warn("cudactx: device failed", "error", err)
		}
		d.SetError(err)
		if isFault(err) {
			d.setFault(err)
		}
	}
}

// isFault is true for damage that outlasts the context.
func isFault(err error) bool {
	return errors.Is(err, cuda.ErrHardwareFault) || errors.Is(err, cuda.ErrRestartNeeded)
}

func (d *Device) setFault(fault error) {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	d.fault = fault
}

// SetError makes Status report err, until the next operation succeeds or fails.
func (d *Device) SetError(err error) {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	d.lastErr = err
}

func (d *Device) hasFailed() bool {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	return d.lastErr != nil
}

// explainTimeout replaces a timeout's error while a release or reset is waiting for the GPU's
// work. The usual one would send the user looking for a hung driver.
func (d *Device) explainTimeout(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) && d.shared.mayWaitForWork() {
		return fmt.Errorf("the context is being destroyed, which waits for its GPU work to finish: %w", ctx.Err())
	}
	return err
}
