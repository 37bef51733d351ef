// Package control talks to the shim, if this process has loaded one. That may be of
// another release, so only the functions in native/join/join.h and their like are used.
package control

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// Soname is the name by which a loaded shim is found.
const Soname = "libcudactx-shim.so"

// driverName is the soname of the library which the shim joins.
const driverName = "libcuda.so.1"

// joinState is enum join_state in native/join/join.h.
type joinState int32

const (
	joinedInTime joinState = 1
	joinedLate   joinState = 2
)

// modeDefault is MODE_DEFAULT in native/settings/mode.h.
const modeDefault = flags.Adaptive + 1

// Shim is the loaded shim. A nil one stands for none: it has no modes, and takes none.
type Shim struct {
	library                                     library
	join, joinState, pauses, givenMode, setMode function
	driver                                      atomic.Pointer[cuda.Driver] // that it has joined, once a manager uses that
	waits                                       *Waits                      // set before driver is
	late                                        atomic.Bool
}

// loaded is the process's shim, once it has been found.
var loaded atomic.Pointer[Shim]

// process is what a shim that comes later must be told. mu guards it, and is never held
// across a call that concerns a device, since that may hang.
var process struct {
	mu       sync.Mutex
	wantJoin bool                                 // Join has been called
	modes    map[*cuda.Driver]map[UUID]deviceMode // what managers have set, for each real driver that they use
}

// find returns the shim that is in this process, or nil.
func find() *Shim {
	if s := loaded.Load(); s != nil {
		return s
	}
	lib, ok := loadedLibrary()
	if !ok {
		return nil
	}
	s := &Shim{
		library: lib, join: lib.function("cudactx_join_for_managers"), joinState: lib.function("cudactx_join_state"),
		pauses: lib.function("cudactx_pauses"), givenMode: lib.function("cudactx_given_mode"), setMode: lib.function("cudactx_set_mode"),
	}
	if !slices.Contains([]function{s.join, s.joinState, s.pauses, s.givenMode, s.setMode}, 0) {
		loaded.CompareAndSwap(nil, s)
	}
	return loaded.Load()
}

// IsLoaded reports whether a shim has been found in this process, whether or not that has joined a driver.
func IsLoaded() bool { return loaded.Load() != nil }

// IsSimulated reports whether a driver is the simulator, which no shim can join.
func IsSimulated(driver *cuda.Driver) bool { return !filepath.IsAbs(driver.Path()) }

// Use notes that a manager uses a driver, and looks for a shim that has joined it. It loads none.
func Use(driver *cuda.Driver) {
	if IsSimulated(driver) {
		return
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	if process.modes == nil {
		process.modes = map[*cuda.Driver]map[UUID]deviceMode{}
	}
	if process.modes[driver] == nil {
		process.modes[driver] = map[UUID]deviceMode{}
	}
	if s := find(); s != nil {
		s.attachLocked()
	}
}

// Join has the loaded shim join the driver, now or when one comes, whatever CUDACTX_DISABLE says.
// It returns false if no shim is loaded.
func Join() bool {
	process.mu.Lock()
	defer process.mu.Unlock()
	s := find()
	if s != nil {
		process.wantJoin = true
		s.attachLocked()
	}
	return s != nil
}

// attachLocked finds out which driver the shim serves, after joining it if that was asked for.
func (s *Shim) attachLocked() {
	if s.driver.Load() != nil {
		return
	}
	if process.wantJoin {
		s.join.call()
	}
	state := joinState(s.joinState.call())
	if len(process.modes) == 0 || (state != joinedInTime && state != joinedLate) {
		return
	}
	// Loading the driver again sends its calls through the wrappers.
	if driver, err := cuda.LoadLibrary(driverName); err == nil {
		s.late.Store(state == joinedLate)
		s.waits = s.findWaits()
		s.driver.Store(driver)
	}
}

// In returns the shim that a driver's calls go through, or nil. [Use] must have come first. It makes no call.
func In(driver *cuda.Driver) *Shim {
	if s := loaded.Load(); s != nil && s.driver.Load() == driver {
		return s
	}
	return nil
}

// Pauses reports whether the driver's waits reach the shim's pause. If not, the shim only sets flags.
func (s *Shim) Pauses() bool { return s != nil && s.pauses.call() != 0 }

// Late reports whether the shim joined after CUDA had been started, so that a library may go round its wrappers.
func (s *Shim) Late() bool { return s != nil && s.late.Load() }

// MarkInTime is for a caller that has started CUDA itself just before the shim joined, and has run no library since.
func (s *Shim) MarkInTime() {
	if s != nil {
		s.late.Store(false)
	}
}

// GivenMode returns the mode that the shim's settings give a device, or with no UUID the one for devices
// that they do not name. It returns false if they hold no policy.
func (s *Shim) GivenMode(deviceUUID string, ordinal int) (flags.Mode, bool) {
	if s == nil {
		return flags.Keep, false
	}
	var id *UUID
	if parsed, ok := ParseUUID(deviceUUID); ok {
		id = &parsed
	}
	mode := flags.Mode(s.givenMode.call(uintptr(unsafe.Pointer(id)), uintptr(ordinal)))
	return mode, mode != modeDefault
}
