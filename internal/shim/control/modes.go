package control

import (
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// deviceMode is the one that a manager has set last.
type deviceMode struct {
	mode flags.Mode
	told bool // the shim has it
}

func (d deviceMode) sleepsInShim() bool {
	return d.told && (d.mode == flags.Block || d.mode == flags.Adaptive || d.mode == modeDefault)
}

// SetMode tells the shim of a device's new mode, if there is one. Keep returns to the mode that its settings
// give. Call it before writing the device's flags, or the shim puts the old mode's in their place.
//
// The shim's flag reads as block, and so does the driver's own. SetMode returns true if the device
// changes from one to the other, so that its flags must be written although they read the same.
func SetMode(driver *cuda.Driver, deviceUUID string, ordinal int, mode flags.Mode) (mustWrite bool) {
	id, ok := ParseUUID(deviceUUID)
	if !ok || IsSimulated(driver) {
		return false
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	s, modes := In(driver), process.modes[driver]
	if mode == flags.Keep {
		mode, _ = s.GivenMode(deviceUUID, ordinal)
	}
	old, current := modes[id], deviceMode{mode, s != nil}
	modes[id] = current
	if s != nil {
		s.setMode.call(uintptr(unsafe.Pointer(&id)), uintptr(mode))
	}
	return s.Pauses() && old.sleepsInShim() != current.sleepsInShim()
}

// Sleeps reports whether a manager has given the device a mode in which the driver's waits sleep in the shim.
func Sleeps(driver *cuda.Driver, deviceUUID string) bool {
	id, _ := ParseUUID(deviceUUID)
	if !In(driver).Pauses() {
		return false
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	return process.modes[driver][id].sleepsInShim()
}

// CatchUp gives the shim the modes that managers set before it came, and has it write their flags.
// It may hang with a device.
func CatchUp() {
	if s := loaded.Load(); s != nil && s.tellModes() {
		if catchUp := s.library.function("cudactx_catch_up"); catchUp != 0 {
			catchUp.call()
		}
	}
}

// tellModes returns whether the shim lacked any.
func (s *Shim) tellModes() (lacked bool) {
	process.mu.Lock()
	defer process.mu.Unlock()
	modes := process.modes[s.driver.Load()]
	for id, device := range modes {
		if !device.told && device.mode != flags.Keep {
			s.setMode.call(uintptr(unsafe.Pointer(&id)), uintptr(device.mode))
			modes[id], lacked = deviceMode{device.mode, true}, true
		}
	}
	return lacked
}
