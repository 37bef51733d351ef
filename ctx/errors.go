package cudactx

import (
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/thread"
	"github.com/cudactx/cudactx/internal/wait"
)

// Test for these with [errors.Is]. Package cuda has the kinds of driver failure.
var (
	// ErrClosed is the use of a [Manager] after Close or Shutdown.
	ErrClosed = errors.New("cudactx: the manager is closed")
	// ErrReleased is the use of a [Context] after its Release or its manager's
	// Close, which also end the waits under way with it.
	ErrReleased = errors.New("cudactx: the context was released")
	// ErrReset means that other code reset the device under a [Context].
	ErrReset = primary.ErrReset
	// ErrHeld is [Manager.Reset] refusing to destroy a context that is in use.
	ErrHeld = primary.ErrHeld
	// ErrCapturing is a wait refusing a stream that is capturing a graph, or an event
	// recorded in a capture. The capture is unharmed.
	ErrCapturing = wait.ErrCapturing
	// ErrForeignContext is a wait for the null stream or the whole context refusing to run while
	// another context of the same device is current: one from cuCtxCreate, or a green one. The
	// caller's work is then likely to be in that context, which the wait would not cover.
	ErrForeignContext = thread.ErrForeign
	// ErrPerThreadStream is a wait or a mark refusing [cuda.StreamPerThread], which is
	// a different stream on each of the threads that a goroutine may run on.
	ErrPerThreadStream = wait.ErrPerThread
)

var errNilContext = errors.New("cudactx: the context.Context is nil; pass context.Background() for no deadline")

// DeviceError is a failure on one device. When several devices fail, the error
// wraps one DeviceError for each, in ordinal order, as [errors.Join] does.
type DeviceError struct {
	// Ordinal is the device's number.
	Ordinal int
	// Err is the cause.
	Err error
}

// Error names the device and the cause.
func (e *DeviceError) Error() string { return fmt.Sprintf("cudactx: device %d: %v", e.Ordinal, e.Err) }

// Unwrap returns e.Err.
func (e *DeviceError) Unwrap() error { return e.Err }

// ModeError means that a driver older than CUDA 11 would not change the flags of
// a context that is already active.
type ModeError struct {
	// Wanted is what the policy asks for, and Actual what is in force.
	Wanted, Actual flags.Mode
	// Err is the driver's error.
	Err error
}

// Error names both modes and the cause.
func (e *ModeError) Error() string {
	return fmt.Sprintf("wanted mode %s, but the context is active in mode %s: %v", e.Wanted, e.Actual, e.Err)
}

// Unwrap returns e.Err.
func (e *ModeError) Unwrap() error { return e.Err }

func newModeError(wanted, actual flags.Mode, cause error) error {
	return &ModeError{Wanted: wanted, Actual: actual, Err: cause}
}

func (d *device) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &DeviceError{d.Ordinal(), err}
}
