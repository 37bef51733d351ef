package primary

import (
	"context"
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/deadline"
)

// Release gives up a reference, and with the last one the driver's retain. If that
// is the last in the process, it waits for the GPU's work without limit.
func (a *Activation) Release() error {
	d := a.device
	d.shared.mu.Lock()
	a.refs--
	last := a.refs == 0
	if last && d.current == a {
		d.current = nil
	}
	d.shared.mu.Unlock()
	if !last {
		return nil
	}
	if a.Attachment != nil {
		a.Attachment.Close()
	}
	err := d.destroy(context.Background(), nil, func() error {
		// A failed release is not repeated: one too many would take another library's.
		defer d.countRetains(-1)
		defer d.shared.countHolds(-1)
		return d.config.Driver.PrimaryCtxRelease(d.handle)
	}, "cudactx: context released")
	if err != nil {
		d.record(err) // its caller may have stopped waiting
	}
	return err
}

// Reset destroys the context, unless a manager holds it. If ctx ends while the
// driver is resetting, the reset still completes, and Status gets its outcome.
func (d *Device) Reset(ctx context.Context) error {
	return d.explainTimeout(ctx, deadline.Do(ctx, func() error {
		check := func() error { return d.checkResetLocked(ctx) }
		err := d.destroy(ctx, check, func() error { return d.config.Driver.PrimaryCtxReset(d.handle) },
			"cudactx: context reset")
		d.record(err)
		if err == nil {
			d.setFault(nil)
		}
		return err
	}))
}

// checkResetLocked refuses if a manager holds the context, or if the caller has given
// up: other code may have begun to use the context since.
func (d *Device) checkResetLocked(ctx context.Context) error {
	d.shared.mu.Lock()
	held := d.shared.holds > 0
	d.shared.mu.Unlock()
	if held {
		return ErrHeld
	}
	// Read the state for Status to show during the reset. An error is no reason to
	// refuse, since the reset may clear it.
	_, _ = d.inspectLocked()
	if err := ctx.Err(); err != nil {
		return deadline.NoAnswer(err)
	}
	return nil
}

// destroy makes a driver call that may destroy the context, in the state destroying.
// check, which may be nil, runs first under the state lock, and can refuse.
func (d *Device) destroy(ctx context.Context, check, call func() error, logged string) error {
	s := d.shared
	if err := s.destroyLock.Lock(ctx); err != nil {
		return err
	}
	defer s.destroyLock.Unlock()
	if err := d.withStateLock(ctx, func() (err error) {
		if check != nil {
			err = check()
		}
		s.destroying.Store(err == nil)
		return err
	}); err != nil {
		return err
	}
	callErr := call()
	if callErr == nil {
		d.config.Log.Info(logged)
	}
	return errors.Join(callErr, d.withStateLock(context.Background(), func() error {
		s.destroying.Store(false)
		err := d.setFlagsAgainLocked()
		if errors.Is(err, cuda.ErrorPrimaryContextActive) {
			return nil // other code holds the context, and an old driver cannot change the flags then
		}
		return err
	}))
}

// setFlagsAgainLocked follows a release or reset. It makes the write that was postponed
// meanwhile, if there is one. Otherwise, if the context has gone, it sets the flags that the
// driver forgot with it, for whoever creates it next.
func (d *Device) setFlagsAgainLocked() error {
	s := d.shared
	if s.writePostponed {
		s.writePostponed = false
		word := s.lastSeen.inForce
		state, err := d.inspectLocked()
		if err != nil {
			return err
		}
		return d.setModeLocked(state, s.mode, (state.inForce | word).WithMode(word.Mode()))
	}
	state, err := d.reportedState()
	if err != nil || state.active {
		return err
	}
	d.observeLocked(state)
	return d.enforceWantedLocked(state)
}

// whenNotDestroying calls fn under the state lock, after any release or reset that is under way.
func (d *Device) whenNotDestroying(ctx context.Context, fn func() error) error {
	if err := d.shared.destroyLock.Lock(ctx); err != nil {
		return err
	}
	defer d.shared.destroyLock.Unlock()
	return d.withStateLock(ctx, fn)
}
