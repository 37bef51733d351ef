package cuda

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/cuda/internal/loader"
)

// The kinds of failure that call for different reactions. Test with [errors.Is].
// Only the first two mean "no GPU here", so only they should lead to a fallback
// to the CPU.
var (
	// ErrNoDriver means that no driver is installed, or that this build has none.
	ErrNoDriver = errors.New("no CUDA driver")
	// ErrNoDevice means that the driver works and sees no GPU.
	ErrNoDevice = errors.New("no CUDA device")
	// ErrDriverBroken means that a driver is there and does not load or start.
	ErrDriverBroken = errors.New("the CUDA driver is broken")
	// ErrDeviceUnavailable means that one GPU is taken, full, forbidden or lost.
	ErrDeviceUnavailable = errors.New("the CUDA device is unavailable")
	// ErrRestartNeeded means that a fault has ended CUDA for this process.
	ErrRestartNeeded = errors.New("CUDA works again only in a new process")
)

// Error is a failed driver call. It unwraps to its Code.
type Error struct {
	// Call is the driver function's name.
	Call string
	// Device is the device that was passed to the call, or -1 if it took none.
	Device Device
	// Code is what the driver returned.
	Code Result
}

// Error names the call, the device, the code and what to do about it.
func (e *Error) Error() string {
	text := e.Call
	if e.Device >= 0 {
		text += fmt.Sprintf(" on device %d", e.Device)
	}
	text += ": " + e.Code.Error()
	if hint := e.hint(); hint != "" {
		text += ": " + hint
	}
	return text
}

// Unwrap returns e.Code.
func (e *Error) Unwrap() error { return e.Code }

// Is adds the kinds of failure that depend on the call as well as on the code.
func (e *Error) Is(kind error) bool {
	if e.Code.kind() != nil {
		return false // left to the code, through Unwrap
	}
	switch {
	case e.Call == abi.Table[abi.Init].Name || e.Call == abi.Table[abi.DeviceGetCount].Name:
		return kind == ErrDriverBroken
	case strings.HasPrefix(e.Call, "cuDevice") && e.Code != ErrorNotSupported &&
		e.Code != ErrorInvalidValue && e.Code != ErrorInvalidContext && e.Code != ErrorPrimaryContextActive:
		return kind == ErrDeviceUnavailable
	}
	return false
}

func (e *Error) hint() string {
	if e.Call == abi.Table[abi.Init].Name {
		switch e.Code {
		case ErrorInvalidDevice:
			return "CUDA_VISIBLE_DEVICES probably names a device twice"
		case ErrorUnknown:
			return "the driver cannot reach the GPU; check that the nvidia_uvm module is loaded, " +
				"that /dev/nvidia* is accessible, and the kernel log for Xid messages"
		default:
		}
	}
	if errors.Is(e.Code, ErrRestartNeeded) {
		return "the GPU has faulted, and every later call will fail; only a restart of the process helps"
	}
	return hints[e.Code]
}

type loadError []loader.Attempt

func (e loadError) Unwrap() error {
	if slices.ContainsFunc(e, func(a loader.Attempt) bool { return a.Damaged }) {
		return ErrDriverBroken
	}
	return ErrNoDriver
}

func (e loadError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v: install NVIDIA's driver (in a container, start it with GPU access), "+
		"or set CUDACTX_LIBRARY to the driver library's absolute path. Tried:", e.Unwrap())
	for _, a := range e {
		reason := fmt.Sprintf("%q", a.Reason) // it may quote a file name
		fmt.Fprintf(&text, "\n  %q: %s", a.Name, reason[1:len(reason)-1])
	}
	return text.String()
}
