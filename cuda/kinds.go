package cuda

import (
	"errors"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/cuda/internal/abi"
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
	// ErrDeviceUnavailable means that one GPU is taken, full, forbidden or lost,
	// so that another may work.
	ErrDeviceUnavailable = errors.New("the CUDA device is unavailable")
	// ErrRestartNeeded means that a fault has ended CUDA for this process.
	ErrRestartNeeded = errors.New("CUDA works again only in a new process")
	// ErrHardwareFault means that the GPU reported damage that it could not
	// correct, in its memory or on a link, so a new process may fail on it too.
	// Such an error is also [ErrDeviceUnavailable] or [ErrRestartNeeded].
	ErrHardwareFault = errors.New("the GPU has a hardware fault")
)

// kindsOfCode holds the codes that mean the same whichever call returns them.
var kindsOfCode = map[Result][]error{
	ErrorStubLibrary:          {ErrNoDriver},
	ErrorNoDevice:             {ErrNoDevice},
	ErrorSystemNotReady:       {ErrDriverBroken},
	ErrorSystemDriverMismatch: {ErrDriverBroken},
	ErrorCompatNotSupported:   {ErrDriverBroken},
	ErrorDeviceUnavailable:    {ErrDeviceUnavailable},
	errorECCUncorrectable:     {ErrHardwareFault, ErrDeviceUnavailable},
	errorNVLinkUncorrectable:  {ErrHardwareFault, ErrDeviceUnavailable},
	errorContained:            {ErrHardwareFault, ErrRestartNeeded},

	// cuda.h says of each of these that no later work can succeed.
	ErrorIllegalAddress: {ErrRestartNeeded},
	702:                 {ErrRestartNeeded},
	710:                 {ErrRestartNeeded},
	714:                 {ErrRestartNeeded},
	715:                 {ErrRestartNeeded},
	716:                 {ErrRestartNeeded},
	717:                 {ErrRestartNeeded},
	718:                 {ErrRestartNeeded},
	errorLaunchFailed:   {ErrRestartNeeded},
	721:                 {ErrRestartNeeded},
	810:                 {ErrRestartNeeded},
	911:                 {ErrRestartNeeded},
}

// callerErrors are about the call or the process, so another GPU would answer
// the same.
var callerErrors = []Result{
	ErrorInvalidValue, ErrorNotInitialized, errorDeinitialized, errorNeedsNewerDriver, ErrorInvalidDevice,
	ErrorInvalidContext, ErrorPrimaryContextActive, ErrorNotSupported,
}

// Is adds the kinds of failure that depend on the call as well as on the code.
func (e *Error) Is(kind error) bool { return kind != nil && kind == e.kindOfCall() }

func (e *Error) kindOfCall() error {
	switch {
	case e.startsDriver() && (kindsOfCode[e.Code] == nil || e.Code.Is(ErrHardwareFault)):
		return ErrDriverBroken
	case kindsOfCode[e.Code] != nil:
		return nil // left to the code, through Unwrap
	case e.barred, e.callIs("cuDevice") && !slices.Contains(callerErrors, e.Code):
		return ErrDeviceUnavailable
	case e.Code == ErrorUnknown && e.callIs("cuCtx", "cuStream", "cuEvent"): // a GPU lost while in use
		return ErrDeviceUnavailable
	}
	return nil
}

func (e *Error) startsDriver() bool {
	return e.Call == abi.Table[abi.Init].Name || e.Call == abi.Table[abi.DeviceGetCount].Name
}

func (e *Error) callIs(families ...string) bool {
	return slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(e.Call, family) })
}
