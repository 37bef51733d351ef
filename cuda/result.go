package cuda

import "fmt"

// Result is a driver error code (CUresult). Every error from the driver wraps
// one, so errors.Is(err, cuda.ErrorOutOfMemory) and [errors.As] find it. Codes
// without a constant here are written as numbers: cuda.Result(719).
type Result uint32

// The codes that concern starting CUDA and waiting for it.
const (
	success                       Result = 0
	ErrorInvalidValue             Result = 1
	ErrorOutOfMemory              Result = 2
	ErrorNotInitialized           Result = 3
	ErrorStubLibrary              Result = 34
	ErrorDeviceUnavailable        Result = 46
	ErrorNoDevice                 Result = 100
	ErrorInvalidDevice            Result = 101
	ErrorInvalidContext           Result = 201
	ErrorPeerAccessUnsupported    Result = 217
	ErrorInvalidHandle            Result = 400
	ErrorNotReady                 Result = 600
	ErrorIllegalAddress           Result = 700
	ErrorPeerAccessAlreadyEnabled Result = 704
	ErrorPrimaryContextActive     Result = 708
	ErrorContextIsDestroyed       Result = 709
	ErrorNotSupported             Result = 801
	ErrorSystemNotReady           Result = 802
	ErrorSystemDriverMismatch     Result = 803
	ErrorCompatNotSupported       Result = 804
	ErrorStreamCaptureUnsupported Result = 900
	ErrorStreamCaptureInvalidated Result = 901
	ErrorStreamCaptureImplicit    Result = 906
	ErrorCapturedEvent            Result = 907
	ErrorUnknown                  Result = 999
)

// Error returns CUDA's name for the code, and the number. It needs no driver.
func (r Result) Error() string {
	if r == success {
		return "CUDA_SUCCESS (0)"
	}
	if name, ok := names[r]; ok {
		return fmt.Sprintf("CUDA_ERROR_%s (%d)", name, uint32(r))
	}
	return fmt.Sprintf("CUDA error %d", uint32(r))
}

// Is reports whether the code is of a kind such as [ErrRestartNeeded].
func (r Result) Is(kind error) bool { return kind != nil && r.kind() == kind }

func (r Result) kind() error {
	switch r {
	case ErrorStubLibrary:
		return ErrNoDriver
	case ErrorNoDevice:
		return ErrNoDevice
	case ErrorSystemNotReady, ErrorSystemDriverMismatch, ErrorCompatNotSupported:
		return ErrDriverBroken
	case ErrorDeviceUnavailable:
		return ErrDeviceUnavailable
	case 226, ErrorIllegalAddress, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911:
		return ErrRestartNeeded
	default:
		return nil
	}
}

var hints = map[Result]string{
	ErrorInvalidValue:   "the driver rejects an argument; check the flags or limit against this GPU and driver",
	ErrorOutOfMemory:    "free GPU memory or choose another device; a context alone needs hundreds of MiB",
	ErrorNotInitialized: "call Init first; a child of fork cannot use CUDA if its parent has",
	ErrorStubLibrary:    "the toolkit's stub was loaded; take its stubs directory out of the library path",
	ErrorDeviceUnavailable: "another process holds the GPU in exclusive mode, or it is prohibited or lost; " +
		"see nvidia-smi, or choose another device",
	ErrorNoDevice:             "no GPU is visible; check CUDA_VISIBLE_DEVICES, and that a container was given GPU access",
	ErrorInvalidDevice:        "there is no such device, or it is barred; ordinals count after CUDA_VISIBLE_DEVICES",
	ErrorInvalidContext:       "no live context is current or retained; make the call inside Context.Do",
	ErrorInvalidHandle:        "the stream or event was destroyed, or belongs to another context",
	ErrorPrimaryContextActive: "this driver sets flags only before the context exists; set the mode earlier, or upgrade to CUDA 11",
	ErrorContextIsDestroyed:   "the context was reset or released; retain it again, and make new streams and memory",
	ErrorNotSupported:         "this driver or device lacks the function; a newer driver may have it",
	ErrorSystemNotReady:       "a system service is not ready; on NVSwitch machines, start nvidia-fabricmanager",
	ErrorSystemDriverMismatch: "the driver library and the kernel module differ in version; " +
		"reboot after an upgrade, and use the host's library in a container",
	ErrorCompatNotSupported: "this GPU cannot use the forward-compatibility library; " +
		"take cuda-compat out of the library path, or upgrade the host's driver",
	ErrorStreamCaptureUnsupported: "a graph capture is under way and is now invalid; wait after it has ended",
	ErrorStreamCaptureImplicit:    "the null stream cannot be used while a blocking stream is capturing",
	ErrorCapturedEvent:            "the event was recorded in a graph capture; wait for the graph's stream instead",
	ErrorUnknown:                  "the GPU may have fallen off the bus; see nvidia-smi and the kernel log",
}
