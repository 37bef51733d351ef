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
	if state, err = d.reportedState(); err == nil && state.active {
		err = d.readActive(&state)
	}
	if err == nil && (!state.active || state.id != d.oursID) {
		d.ours = false
	}
	return state, err
}

func (d *device) reportedState() (contextState, error) {
	word, active, err := d.manager.driver.PrimaryCtxState(d.handle)
	return contextState{active: active, reported: flags.Bits(word), inForce: flags.Bits(word)}, err
}

// readActive asks the context itself, whose handle is to be had only by retaining it.
func (d *device) readActive(state *contextState) error {
	if held := d.held(); held != nil {
		return d.readContext(held.handle, held.binding, state) // its release has to wait for the turn
	}
	handle, err := d.manager.driver.PrimaryCtxRetain(d.handle)
	if err != nil {
		return err
	}
	err = d.readContext(handle, thread.Bind(d.manager.driver, handle), state)
	if err := errors.Join(err, d.manager.driver.PrimaryCtxRelease(d.handle)); err != nil {
		return err
	}
	after, err := d.reportedState()
	if !after.active { // its owner let go meanwhile, so our release was the last
		*state = after
	}
	return err
}

func (d *device) readContext(handle cuda.Context, binding *thread.Binding, state *contextState) (err error) {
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
	return binding.Run(func() error {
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
	if mode != flags.Keep {
		d.decider = d.manager.id
	}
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
	d.decider = d.manager.id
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
	state, err := d.reportedState()
	if err != nil || state.active {
		return err
	}
	d.ours = false
	_, err = d.enforce(state, d.wish.Load().Mode)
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
	restoreFlags := func() error {
		if !wrote || d.decider != d.manager.id {
			return nil
		}
		d.log.Info("cudactx: mode rolled back", "mode", before.inForce.Mode())
		return d.manager.driver.PrimaryCtxSetFlags(d.handle, cuda.ContextFlags(before.inForce))
	}
	err := d.inTurn(ctx, func() (err error) {
		previous = d.wish.Load()
		if before, err = d.inspect(); err != nil {
			return err
		}
		if wrote, err = d.enforce(before, w.Mode); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil { // the caller has given up, and the next must not build on this
			return errors.Join(err, restoreFlags())
		}
		d.wish.CompareAndSwap(previous, &w)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return func() error {
		return d.wrap(d.inTurn(context.WithoutCancel(ctx), func() error {
			if !d.wish.CompareAndSwap(&w, previous) {
				return nil
			}
			return restoreFlags()
		}))
	}, nil
}
