package primary

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
	"github.com/cudactx/cudactx/internal/thread"
)

// Attachment is what a manager keeps in the context for as long as an activation lasts.
type Attachment interface {
	// Close is called just before the driver's release.
	Close()
}

// Activation is one driver retain, on one life of the context. It is safe for
// concurrent use, and its exported fields do not change.
type Activation struct {
	Handle     cuda.Context
	Binding    *thread.Binding
	Attachment Attachment
	// Found is the mode that was in force before the manager's was applied.
	Found flags.Mode

	device    *Device
	id        cuda.ContextID
	tag       *tag // if id comes from one
	leftAlone bool // other code created the context, and it is to be kept as it is
	finished  bool // Retain's finish has succeeded; Device.retainLock guards it
	stale     atomic.Bool
	refs      int // shared.mu guards it
}

// Retain returns a reference to a live activation that has the wanted mode.
//
// finish is the caller's last step for a new activation, such as enabling peer access. The
// activation is current by then, and Retain fails if finish does. A hung driver call of
// finish's can still hold a reference and keep the activation current, so the next Retain
// calls finish again.
//
// If ctx ends first, Retain returns at once, and a late success is released.
func (d *Device) Retain(ctx context.Context, finish func() error) (*Activation, error) {
	a, err := deadline.Within(ctx, func() (*Activation, error) { return d.joinOrActivate(ctx, finish) }, func(late *Activation) {
		d.config.Log.Warn("cudactx: released a retain that ended after its deadline", "error", late.Release())
	})
	err = d.explainTimeout(ctx, err)
	d.record(err)
	return a, err
}

// joinOrActivate shares the current activation. It makes a new one if there is none, or if
// other code has reset the context since.
func (d *Device) joinOrActivate(ctx context.Context, finish func() error) (*Activation, error) {
	if err := d.retainLock.Lock(ctx); err != nil {
		return nil, err
	}
	defer d.retainLock.Unlock()

	a := d.addReference()
	if a == nil {
		return d.activate(ctx, finish)
	}
	err := a.Alive()
	if err == nil {
		err = d.whenNotDestroying(ctx, func() error {
			state, err := d.refreshLocked()
			return errors.Join(err, state.fault)
		})
	}
	if err == nil {
		err = a.finishOnce(finish)
	}
	if err == nil {
		return a, nil
	}
	releaseErr := a.Release()
	if releaseErr != nil || !errors.Is(err, ErrReset) {
		return nil, errors.Join(err, releaseErr)
	}
	return d.activate(ctx, finish)
}

// finishOnce calls finish unless that has succeeded before. It needs the retain lock.
func (a *Activation) finishOnce(finish func() error) (err error) {
	if !a.finished {
		err = finish()
		a.finished = err == nil
	}
	return err
}

// currentActivation returns the current activation or nil, and adds no reference.
func (d *Device) currentActivation() *Activation {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	return d.current
}

// addReference returns the current activation, if there is one, for the caller to release.
func (d *Device) addReference() *Activation {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	if d.current != nil {
		d.current.refs++
	}
	return d.current
}

// countHolds adds to the driver retains that all managers hold or are about to make.
func (s *shared) countHolds(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds += change
}

// countRetains adds to the driver retains that this manager holds.
func (d *Device) countRetains(change int) {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	d.retains += change
}

// activate sets the flags, retains, and reads the flags back: in between, another
// library's last release may have wiped them.
func (d *Device) activate(ctx context.Context, finish func() error) (*Activation, error) {
	var before contextState
	if err := d.whenNotDestroying(ctx, func() (err error) {
		before, err = d.refreshLocked()
		if err == nil {
			d.shared.countHolds(1) // from here on, a reset is refused
		}
		return err
	}); err != nil {
		return nil, err
	}
	handle, err := d.config.Driver.PrimaryCtxRetain(d.handle)
	if err != nil {
		d.shared.countHolds(-1)
		return nil, err
	}
	d.countRetains(1)
	a := &Activation{Handle: handle, Binding: thread.Bind(d.config.Driver, handle), device: d, refs: 1}
	err = a.setUp(ctx, !before.active)
	if err == nil {
		err = a.finishOnce(finish)
	}
	if err != nil {
		return nil, errors.Join(err, a.Release())
	}
	d.config.Log.Info("cudactx: context retained", "created", !before.active)
	return a, nil
}

// setUp gives the retained context its mode, its limits and its attachment, and makes the activation current.
func (a *Activation) setUp(ctx context.Context, created bool) error {
	d := a.device
	if err := a.identify(); err != nil {
		return err
	}
	if err := d.whenNotDestroying(ctx, func() error {
		if created {
			d.created, d.createdID = true, a.id
		}
		state, err := d.refreshLocked()
		a.Found, a.leftAlone = state.inForce.Mode(), d.leavesAloneLocked(state)
		return errors.Join(err, state.fault)
	}); err != nil {
		return err
	}
	if err := a.setLimits(); err != nil {
		return err
	}
	a.Attachment = d.attach(a)
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	d.current = a
	return nil
}
