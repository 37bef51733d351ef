package cudactx

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/cudactx/cudactx/internal/deadline"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// ShimStatus says whether the waits that other libraries make in the driver go through the shim.
// That is a small C library which joins the driver, and sleeps only where that costs no speed.
// Without it, [flags.Adaptive] gives those waits the driver's blocking flag.
//
// A manager loads the shim from memory when one of its devices is to be adaptive. It serves
// the whole process, and stays until that ends.
type ShimStatus struct {
	// Active is true if the driver's own waits go through the shim.
	Active bool
	// Late is true if the shim came after CUDA had been started. A library that had taken the driver's
	// addresses by then, as the CUDA runtime does, keeps its speed, but only its long waits sleep.
	// One that links against the driver is reached in full. A context that a library had created
	// for itself keeps its own mode.
	Late bool
	// Reason says why Active is false. Its words may change.
	Reason string
}

// String returns the status as a phrase, such as "active".
func (s ShimStatus) String() string {
	switch {
	case !s.Active:
		return "not active: " + s.Reason
	case s.Late:
		return "active, but it came late: CUDA had been started"
	default:
		return "active"
	}
}

// shimUse is what decides whether a manager loads the shim.
type shimUse struct {
	shimForbidden bool // by WithoutShim
	disabled      bool // by CUDACTX_DISABLE
	// startedCUDA is true during an Open that has started the driver itself, and written only by that.
	startedCUDA bool
	// shimLogged and shimFailure are the status that was logged last, and why the latest load failed.
	shimLogged  atomic.Pointer[ShimStatus]
	shimFailure atomic.Pointer[error]
}

// shimLock keeps one goroutine in the system loader, which can hang, however many callers have given up.
var shimLock = deadline.NewMutex()

// findShim looks for a shim that has joined the driver already. It comes before the manager starts the driver.
func (m *Manager) findShim(ctx context.Context) (err error) {
	driver := m.each.Driver
	if control.IsSimulated(driver) {
		return nil
	}
	m.startedCUDA, err = deadline.Alone(ctx, shimLock, func() (bool, error) {
		control.Use(driver)
		_, notStarted := driver.DeviceCount()
		return notStarted != nil, nil
	})
	return err
}

// loadShim loads the shim for a device that is to be adaptive, and logs the outcome.
// A failure is no error, since the blocking flag remains.
func (m *Manager) loadShim(ctx context.Context) {
	if m.checkOpen() != nil {
		return
	}
	driver := m.each.Driver
	if !m.shimForbidden && !control.IsSimulated(driver) && control.In(driver) == nil {
		if _, err := deadline.Alone(ctx, shimLock, func() (struct{}, error) { return struct{}{}, shim.Load() }); err != nil {
			m.shimFailure.Store(&err)
		} else if m.startedCUDA {
			control.In(driver).MarkInTime()
		}
	}
	status := m.shimStatus()
	if last := m.shimLogged.Swap(&status); last != nil && *last == status {
		return
	}
	if status.Active {
		m.each.Log.Info("cudactx: the driver's waits go through the shim", "late", status.Late)
	} else {
		m.each.Log.Warn("cudactx: adaptive gives the driver's waits the blocking flag", "reason", status.Reason)
	}
}

func (m *Manager) shimStatus() ShimStatus {
	joined := control.In(m.each.Driver)
	if joined.Pauses() && !m.disabled {
		return ShimStatus{Active: true, Late: joined.Late()}
	}
	return ShimStatus{Reason: m.whyNoShim(joined != nil)}
}

func (m *Manager) whyNoShim(hasJoined bool) string {
	failure := m.shimFailure.Load()
	switch {
	case m.disabled:
		return shim.DisableVariable + " is set"
	case hasJoined:
		return "this driver's waits cannot be redirected, as behind a library that only forwards to the real one"
	case m.shimForbidden:
		return "the manager was opened with WithoutShim"
	case control.IsSimulated(m.each.Driver):
		return "the driver is simulated"
	case !shim.Supported:
		return "there is none for this platform"
	case control.IsLoaded():
		return "it could not join this driver, which must be the first library named libcuda.so.1, and have a symbol table that may be written"
	case failure != nil:
		return fmt.Sprint(*failure)
	default:
		return "it is loaded only when a device is to be adaptive"
	}
}
