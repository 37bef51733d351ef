package primary

import (
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/thread"
)

// mapHostBit is reported in every active context's flags, and refused if written back.
const mapHostBit flags.Bits = 0x08

// contextState is what the driver says about the context.
type contextState struct {
	active   bool
	id       cuda.ContextID // 0 if inactive or unknown
	reported flags.Bits     // by cuDevicePrimaryCtxGetState, which misses a mode set with cuCtxSetFlags
	inForce  flags.Bits     // the flags that the context really has
	fault    error          // the error that has broken the context, if any
}

// inspectLocked reads the context's state, and creates no context.
func (d *Device) inspectLocked() (contextState, error) {
	if d.shared.destroying.Load() { // the driver might not answer until the GPU's work has finished
		d.observeLocked(d.shared.lastSeen)
		return d.shared.lastSeen, nil
	}
	state, err := d.reportedState()
	if err == nil && state.active {
		err = d.readActiveLocked(&state)
	}
	if err != nil {
		return contextState{}, err
	}
	if state.active {
		d.setFault(state.fault)
	}
	d.observeLocked(state)
	return state, nil
}

// observeLocked notes the state that has just been read.
func (d *Device) observeLocked(state contextState) {
	state.fault = nil // an error can point to the driver, which shared must not keep from being collected
	d.shared.lastSeen = state
	d.created = d.created && state.active && state.id == d.createdID
	d.leftAlone.Store(d.leavesAloneLocked(state))
}

// leavesAloneLocked reports whether the context is other code's, and is to be kept as it is.
func (d *Device) leavesAloneLocked(state contextState) bool {
	return d.config.KeepForeign && state.active && !d.created
}

func (d *Device) reportedState() (contextState, error) {
	word, active, err := d.config.Driver.PrimaryCtxState(d.handle)
	return contextState{active: active, reported: flags.Bits(word), inForce: flags.Bits(word)}, err
}

// readActiveLocked asks the context itself for its ID, flags and health. Only a retain gives
// its handle, so a context that we do not hold is borrowed for the purpose.
func (d *Device) readActiveLocked(state *contextState) error {
	driver := d.config.Driver
	// Our own handle stays valid meanwhile, since its release would need the state lock.
	if a := d.currentActivation(); a != nil {
		return d.readContext(a.Handle, state)
	}
	handle, err := driver.PrimaryCtxRetain(d.handle)
	if err != nil {
		return err
	}
	err = d.readContext(handle, state)
	err = errors.Join(err, d.releaseBorrowedLocked(*state))
	if err != nil {
		return err
	}
	after, err := d.reportedState()
	if !after.active { // its owner let go meanwhile, so our release was the last
		*state = after
	}
	return err
}

func (d *Device) releaseBorrowedLocked(seen contextState) error {
	d.shared.borrowed.Store(&seen)
	defer d.shared.borrowed.Store(nil)
	return d.config.Driver.PrimaryCtxRelease(d.handle)
}

func (d *Device) readContext(handle cuda.Context, state *contextState) (err error) {
	driver := d.config.Driver
	state.id, _, err = d.contextID(handle)
	if errors.Is(err, cuda.ErrorContextIsDestroyed) { // reset a moment ago
		*state = contextState{}
		return nil
	}
	if err != nil {
		return err
	}
	return thread.Bind(driver, handle).Run(func() error {
		state.fault = checkHealth(driver)
		word, err := driver.CtxFlags()
		if errors.Is(err, cuda.ErrorNotSupported) {
			return nil // the device's report is enough
		}
		state.inForce = state.reported.WithMode(flags.Auto) | flags.Bits(word)&^mapHostBit
		return err
	})
}

// checkHealth returns the error that has broken the current context, if there is one.
// It makes the one call that shows such an error and disturbs no graph capture.
func checkHealth(driver *cuda.Driver) error {
	_, err := driver.StreamIsCapturing(0)
	for _, harmless := range []error{cuda.ErrorStreamCaptureImplicit, cuda.ErrorNotSupported, cuda.ErrorContextIsDestroyed} {
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return err
}
