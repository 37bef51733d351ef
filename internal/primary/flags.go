package primary

import (
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// setModeLocked puts a mode in force, with the flag word that goes with it. Every
// change of a device's mode passes through here. mode is Keep when a rollback
// returns to flags that no manager chose.
func (d *Device) setModeLocked(state contextState, mode flags.Mode, word flags.Bits) error {
	changesSleep := d.tellShim(mode) // first, or that would put its old mode into our write
	// Write also if only the device's report is out of date: libraries such as FFmpeg go by that.
	differs := word != state.inForce || (mode != flags.Keep && word != state.reported)
	if differs || changesSleep {
		// An old driver refuses to write an active context's flags, which is no failure if they read right already.
		if err := d.writeFlagsLocked(state, mode, word); err != nil && (differs || !errors.Is(err, cuda.ErrorPrimaryContextActive)) {
			d.tellShim(d.shared.mode)
			return err
		}
	}
	d.shared.writePostponed = d.shared.destroying.Load()
	d.shared.mode = mode
	return nil
}

// tellShim gives the shim the device's mode, by which it treats other code's waits. It returns
// true if that changes the device from the driver's sleep to the shim's, or back.
func (d *Device) tellShim(mode flags.Mode) bool {
	return control.SetMode(d.config.Driver, d.info.UUID, d.Ordinal(), mode)
}

// addExtraBitsLocked sets the extra bits of a manager that has no mode for the device.
func (d *Device) addExtraBitsLocked(state contextState) error {
	if word := state.inForce | d.config.ExtraBits; word != state.inForce {
		return d.writeFlagsLocked(state, flags.Keep, word)
	}
	return nil
}

// writeFlagsLocked replaces the flag word, or postpones that until a release or reset has
// ended. mode is only for the log and the error.
func (d *Device) writeFlagsLocked(state contextState, mode flags.Mode, word flags.Bits) error {
	s := d.shared
	if s.destroying.Load() {
		s.lastSeen.reported, s.lastSeen.inForce, s.writePostponed = word, word, true
		return nil
	}
	err := d.config.Driver.PrimaryCtxSetFlags(d.handle, cuda.ContextFlags(word))
	if errors.Is(err, cuda.ErrorPrimaryContextActive) {
		return d.config.ModeError(mode, state.inForce.Mode(), err)
	}
	if err != nil {
		return err
	}
	s.lastSeen.reported, s.lastSeen.inForce = word, word
	if mode == flags.Keep {
		mode = word.Mode()
	}
	d.config.Log.Info("cudactx: mode set", "mode", mode, "was", state.inForce.Mode(), "active", state.active)
	return nil
}

// enforceLocked gives the context the manager's extra bits and a mode, which may be Keep.
func (d *Device) enforceLocked(state contextState, mode flags.Mode) error {
	if mode == flags.Keep {
		return d.addExtraBitsLocked(state)
	}
	return d.setModeLocked(state, mode, (state.inForce | d.config.ExtraBits).WithMode(mode))
}

// refreshLocked is enforceWantedLocked on the present state, which it returns.
func (d *Device) refreshLocked() (contextState, error) {
	state, err := d.inspectLocked()
	if err == nil {
		err = d.enforceWantedLocked(state)
	}
	return state, err
}
