package cuda

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/cuda/internal/loader"
)

// Error is a failed driver call. It unwraps to its Code.
type Error struct {
	// Call is the driver function's name.
	Call string
	// Device is the device that was passed to the call, or -1 if it took none.
	Device Device
	// Code is what the driver returned.
	Code Result

	library string // the driver's path
	advice  string // what the failed call found out, in place of the code's usual hint
	barred  bool   // the device's compute mode refused the call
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

// asError returns nil for nil, without allocating.
func asError(err error) *Error {
	if err == nil {
		return nil
	}
	var failure *Error
	errors.As(err, &failure)
	return failure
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
	hint := "install NVIDIA's driver (in a container, start it with GPU access)"
	if errors.Is(e, ErrDriverBroken) {
		hint = "mend the file below that was found and could not be used"
	}
	fmt.Fprintf(&text, "%v: %s, or set CUDACTX_LIBRARY to the driver library's absolute path. Tried:", e.Unwrap(), hint)
	for _, a := range e {
		reason := fmt.Sprintf("%q", a.Reason) // it may quote a file name
		fmt.Fprintf(&text, "\n  %q: %s", a.Name, reason[1:len(reason)-1])
	}
	return text.String()
}
