package cuda

import (
	"fmt"
	"slices"
)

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

// Codes that only this package needs by name.
const (
	errorDeinitialized       Result = 4
	errorNeedsNewerDriver    Result = 36
	errorECCUncorrectable    Result = 214
	errorNVLinkUncorrectable Result = 220
	errorNoJITCompiler       Result = 221
	errorContained           Result = 226
	errorSymbolNotFound      Result = 302
	errorLibraryInitFailed   Result = 303
	errorOperatingSystem     Result = 304
	errorLaunchFailed        Result = 719
	errorMPSConnectionFailed Result = 805
	errorStreamDetached      Result = 917
	errorFabricNotReady      Result = 919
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
func (r Result) Is(kind error) bool { return slices.Contains(kindsOfCode[r], kind) }
