package cudactx

import (
	"context"
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/thread"
)

// This file reads and writes a device's flags. Except for adopt, its functions
// need the device's turn.

type contextState struct {
	active   bool
	id       cuda.ContextID // 0 if inactive, or if the driver has no IDs
	reported flags.Bits     // by the device, which misses cuCtxSetFlags
	inForce  flags.Bits
	fault    error
}

// inspect creates no context.
func (d *device) inspect() (state contextState, err error) {
	word, active, err := d.manager.driver.PrimaryCtxState(d.handle)
	state = contextState{active: active, reported: flags.Bits(word), inForce: flags.Bits(word)}
	if err == nil && active {
		err = d.borrowContext(func(handle cuda.Context) error { return d.readContext(handle, &state) })
	}
	if err == nil && (!state.active || state.id != d.oursID) {
		d.ours = false
	}
	return state, err
}

// borrowContext lends fn the handle of an active context, which is to be had
// only by retaining it.
func (d *device) borrowContext(fn func(cuda.Context) error) error {
	d.mu.Lock()
	held := d.current
	d.mu.Unlock()
	if held != nil {
		return fn(held.handle) // its release has to wait for the turn
	}
	handle, err := d.manager.driver.PrimaryCtxRetain(d.handle)
	if err != nil {
		return err
	}
	return errors.Join(fn(handle), d.manager.driver.PrimaryCtxRelease(d.handle))
}

func (d *device) readContext(handle cuda.Context, state *contextState) (err error) {
	const mapHost = 0x08 // the driver reports this bit, and refuses it
	driver := d.manager.driver
	state.id, err = contextID(driver, handle)
	if errors.Is(err, cuda.ErrorContextIsDestroyed) { // reset a moment ago
		*state = contextState{}
		return nil
	}
	if err != nil {
		return err
	}
	return thread.Bind(driver, handle).Run(func() error {
		word, err := driver.CtxFlags()
		state.inForce = state.reported.WithMode(flags.Auto) | flags.Bits(word)&^mapHost
		// This is the one call that shows a fault and disturbs no capture.
		if _, fault := driver.StreamIsCapturing(0); errors.Is(fault, cuda.ErrRestartNeeded) {
			state.fault = fault
		}
		return err
	})
}

// contextID returns 0 on a driver without IDs.
func contextID(driver *cuda.Driver, handle cuda.Context) (cuda.ContextID, error) {
	id, err := driver.CtxID(handle)
	if errors.Is(err, cuda.ErrorNotSupported) {
		return 0, nil
	}
	return id, err
}

func (d *device) spared(state contextState) bool {
	return d.manager.spareForeign && state.active && !d.ours
}

// enforce writes the mode and the extra bits, unless they are already there.
func (d *device) enforce(state contextState, mode flags.Mode) (wrote bool, err error) {
	wanted := (state.inForce | d.manager.extraBits).WithMode(mode)
	if d.spared(state) || (wanted == state.inForce && (mode == flags.Keep || wanted == state.reported)) {
		return false, nil
	}
	err = d.manager.driver.PrimaryCtxSetFlags(d.handle, cuda.ContextFlags(wanted))
	if errors.Is(err, cuda.ErrorPrimaryContextActive) {
		return false, &ModeError{Wanted: mode, Actual: state.inForce.Mode(), Err: err}
	}
	if err != nil {
		return false, err
	}
	d.log.Info("cudactx: mode set", "mode", mode, "was", state.inForce.Mode(), "active", state.active)
	return true, nil
}

// refresh puts the wanted mode in force.
func (d *device) refresh() (contextState, error) {
	state, err := d.inspect()
	if err == nil {
		_, err = d.enforce(state, d.wish.Load().Mode)
	}
	return state, err
}

// rearm sets the flags that the driver forgot when it destroyed the context, for
// whoever creates it next. A context that others still hold is left as it is.
func (d *device) rearm() error {
	word, active, err := d.manager.driver.PrimaryCtxState(d.handle)
	if err != nil || active {
		return err
	}
	d.ours = false
	_, err = d.enforce(contextState{reported: flags.Bits(word), inForce: flags.Bits(word)}, d.wish.Load().Mode)
	if errors.Is(err, cuda.ErrorPrimaryContextActive) {
		return nil // someone was quicker
	}
	return err
}

// undo takes back a change, unless a later one has replaced it.
type undo func() error

// adopt makes w the device's wish and puts it in force.
func (d *device) adopt(ctx context.Context, w wish) (undo, error) {
	var (
		previous *wish
		before   contextState
		wrote    bool
	)
	err := d.inTurn(ctx, func() (err error) {
		previous = d.wish.Load()
		if before, err = d.inspect(); err != nil {
			return err
		}
		if wrote, err = d.enforce(before, w.Mode); err == nil {
			d.wish.CompareAndSwap(previous, &w)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return func() error {
		return d.wrap(d.inTurn(context.WithoutCancel(ctx), func() error {
			if !d.wish.CompareAndSwap(&w, previous) || !wrote {
				return nil
			}
			d.log.Info("cudactx: mode rolled back", "mode", before.inForce.Mode())
			return d.manager.driver.PrimaryCtxSetFlags(d.handle, cuda.ContextFlags(before.inForce))
		}))
	}, nil
}
