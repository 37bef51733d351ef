package cuda

import (
	"fmt"
	"path/filepath"

	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/cuda/internal/loader"
)

const (
	faultAdvice = "the GPU has faulted, and every later call will fail; only a restart of the process helps"
	// suspendAdvice goes with the two codes that the driver gives after a suspend has lost its state.
	suspendAdvice = "if the machine has been suspended, end every CUDA program and reload the nvidia_uvm module"
)

func (e *Error) hint() string {
	switch {
	case e.advice != "":
		return e.advice
	case e.Call == abi.Table[abi.Init].Name:
		return startAdvice(e.Code, "", loader.Host{})
	case e.Code == errorNoJITCompiler && filepath.IsAbs(e.library):
		return fmt.Sprintf("the driver %q needs libnvidia-ptxjitcompiler; %s", e.library, besideAdvice(e.library))
	}
	return codeAdvice(e.Code)
}

func codeAdvice(code Result) string {
	if hints[code] == "" && code.Is(ErrRestartNeeded) {
		return faultAdvice
	}
	return hints[code]
}

// besideAdvice returns the advice for the libraries that the driver loads by name, once running.
func besideAdvice(library string) string {
	return fmt.Sprintf("add %q to LD_LIBRARY_PATH before the program starts, "+
		"and install the driver's other libraries there if they are missing", filepath.Dir(library))
}

var hints = map[Result]string{
	ErrorInvalidValue:     "the driver rejects an argument; check the flags or limit against this GPU and driver",
	ErrorOutOfMemory:      "free GPU memory or choose another device; a context alone needs hundreds of MiB",
	ErrorNotInitialized:   "call Init first; a child of fork cannot use CUDA if its parent has",
	errorDeinitialized:    "the driver has shut down because the process is exiting; finish with CUDA before that",
	errorNeedsNewerDriver: "upgrade the driver",
	errorECCUncorrectable: "the GPU's memory has an error that it cannot correct; move the work to another GPU, " +
		"and have this one reset or replaced (see nvidia-smi -q -d ECC,ROW_REMAPPER)",
	errorNVLinkUncorrectable: "an NVLink has an error that it cannot correct; move the work to other GPUs, " +
		"and have these reset or serviced (see nvidia-smi nvlink -e)",
	errorContained: "the GPU contained a hardware error, or a bad access to a peer's memory; " +
		"only a restart of the process helps, and the kernel log's Xid message tells which it was",
	ErrorStubLibrary: "the toolkit's stub was loaded; take its stubs directory out of the library path",
	ErrorDeviceUnavailable: "another process holds the GPU in exclusive mode, or it is prohibited or lost; " +
		"see nvidia-smi, or choose another device",
	ErrorNoDevice:             "no GPU is visible; check CUDA_VISIBLE_DEVICES, and that a container was given GPU access",
	ErrorInvalidDevice:        "there is no such device; ordinals count from 0, after CUDA_VISIBLE_DEVICES",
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
	errorMPSConnectionFailed: "the MPS daemon did not take this client; run as the user who started it, and with its " +
		"CUDA_MPS_PIPE_DIRECTORY (in a container, --ipc=host too), or point that variable at an empty directory to do without MPS",
	806:                           "the MPS server stopped answering; see its server.log, and restart nvidia-cuda-mps-control",
	807:                           "the MPS server is recovering from a fault; try again shortly",
	808:                           "the MPS server has as many clients as it can take; end some, or lower CUDA_DEVICE_MAX_CONNECTIONS",
	809:                           "the MPS server has no hardware queues left; end some clients, or lower CUDA_DEVICE_MAX_CONNECTIONS",
	ErrorStreamCaptureUnsupported: "a graph capture is under way and is now invalid; wait after it has ended",
	ErrorStreamCaptureImplicit:    "the null stream cannot be used while a blocking stream is capturing",
	ErrorCapturedEvent:            "the event was recorded in a graph capture; wait for the graph's stream instead",
	errorStreamDetached:           "the stream's green context was destroyed; all that can still be done with the stream is to destroy it",
	errorFabricNotReady:           "the NVLink fabric is not ready yet; try again shortly, and check nvidia-fabricmanager",
	errorLaunchFailed:             faultAdvice + "; " + suspendAdvice,
	ErrorUnknown:                  "the GPU may have fallen off the bus; see nvidia-smi and the kernel log; " + suspendAdvice,
}

// explainRetain adds the device's compute mode to a failed retain. The driver
// answers 999 for a prohibited device, as for a lost one, and older drivers
// answer 101 for one that is taken, as for a bad ordinal.
func (d *Driver) explainRetain(e *Error) {
	if e.Code != ErrorUnknown && e.Code != ErrorInvalidDevice && e.Code != ErrorDeviceUnavailable {
		return
	}
	mode, err := get[ComputeMode](d, abi.DeviceGetAttribute, e.Device, abi.AttributeComputeMode, uintptr(e.Device))
	switch {
	case err != nil:
	case mode == ComputeProhibited:
		e.barred, e.advice = true, "the device's compute mode is prohibited; choose another device, "+
			"or have an administrator run nvidia-smi -c DEFAULT"
	case mode == ComputeExclusiveProcess && e.Code == ErrorInvalidDevice:
		e.barred, e.advice = true, hints[ErrorDeviceUnavailable]
	}
}
