package cuda_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestEachFailureHasItsKindsAndItsOwnHint(t *testing.T) {
	kinds := []error{
		cuda.ErrNoDriver, cuda.ErrNoDevice, cuda.ErrDriverBroken, cuda.ErrDeviceUnavailable, cuda.ErrRestartNeeded, cuda.ErrHardwareFault,
	}
	for _, c := range []struct {
		call string
		code cuda.Result
		kind error
		text string
	}{
		{"cuInit", 34, cuda.ErrNoDriver, "stub"},
		{"cuInit", 100, cuda.ErrNoDevice, "CUDA_ERROR_NO_DEVICE (100): no GPU is visible"},
		{"cuInit", 101, cuda.ErrDriverBroken, "twice"},
		{"cuInit", 802, cuda.ErrDriverBroken, "fabricmanager"},
		{"cuInit", 803, cuda.ErrDriverBroken, "kernel module"},
		{"cuInit", 804, cuda.ErrDriverBroken, "cuda-compat"},
		{"cuInit", 999, cuda.ErrDriverBroken, "nvidia_uvm"},
		{"cuInit", 12345, cuda.ErrDriverBroken, "CUDA error 12345"},
		{"cuDevicePrimaryCtxRetain", 46, cuda.ErrDeviceUnavailable, "exclusive"},
		{"cuDevicePrimaryCtxRetain", 2, cuda.ErrDeviceUnavailable, "free GPU memory"},
		{"cuDevicePrimaryCtxRetain", 999, cuda.ErrDeviceUnavailable, "off the bus"},
		{"cuDevicePrimaryCtxRetain", 700, cuda.ErrRestartNeeded, "only a restart"},
		{"cuStreamQuery", 719, cuda.ErrRestartNeeded, "CUDA_ERROR_LAUNCH_FAILED (719)"},
		{"cuDevicePrimaryCtxSetFlags", 708, nil, "upgrade to CUDA 11"},
		{"cuStreamQuery", 400, nil, "destroyed"},
		{"cuStreamQuery", 999, cuda.ErrDeviceUnavailable, "off the bus"},
		{"cuStreamQuery", 917, nil, "CUDA_ERROR_STREAM_DETACHED (917): the stream's green context"},
		{"cuMulticastBindMem", 47, nil, "CUDA_ERROR_MULTICAST_RESOURCE_FULL (47)"},
		{"cuModuleLoadData", 227, nil, "CUDA_ERROR_INSUFFICIENT_LOADER_VERSION (227)"},
		{"cuStreamEndCapture", 918, nil, "CUDA_ERROR_GRAPH_RECAPTURE_FAILURE (918)"},
		{"cuInit", 919, cuda.ErrDriverBroken, "CUDA_ERROR_FABRIC_NOT_READY (919): the NVLink fabric"},
		{"cuInit", 999, cuda.ErrDriverBroken, "suspended"},
		{"cuStreamQuery", 999, cuda.ErrDeviceUnavailable, "suspended"},
		{"cuStreamQuery", 719, cuda.ErrRestartNeeded, "suspended"},
		{"cuDevicePrimaryCtxRetain", 3, nil, "call Init first"},
		{"cuDevicePrimaryCtxRelease_v2", 4, nil, "exiting"},
		{"cuDeviceGetAttribute", 36, nil, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER (36): upgrade"},
		{"cuDeviceGet", 101, nil, "no such device"},
		{"cuDevicePrimaryCtxRetain", 101, nil, "no such device"},
		{"cuEventQuery", 214, errors.Join(cuda.ErrHardwareFault, cuda.ErrDeviceUnavailable), "memory has an error"},
		{"cuDevicePrimaryCtxRetain", 220, errors.Join(cuda.ErrHardwareFault, cuda.ErrDeviceUnavailable), "NVLink"},
		{"cuLaunchKernel", 226, errors.Join(cuda.ErrHardwareFault, cuda.ErrRestartNeeded), "only a restart"},
	} {
		err := fmt.Errorf("wrapped: %w", &cuda.Error{Call: c.call, Device: 3, Code: c.code})
		WantText(t, err.Error(), c.call+" on device 3", c.text)
		var code cuda.Result
		if !errors.As(err, &code) || code != c.code {
			t.Errorf("%v: got the code %d, want %d", err, code, c.code)
		}
		WantError(t, err, c.code)
		for _, kind := range kinds {
			Equal(t, fmt.Sprintf("%v is %q", err, kind), errors.Is(err, kind), errors.Is(c.kind, kind))
		}
	}
}

func TestFailedRetainTellsABarredDeviceFromALostOne(t *testing.T) {
	for _, c := range []struct {
		mode cuda.ComputeMode
		code cuda.Result
		text string
	}{
		{cuda.ComputeProhibited, 999, "compute mode is prohibited"},
		{cuda.ComputeProhibited, 101, "compute mode is prohibited"},
		{cuda.ComputeExclusiveProcess, 101, "another process holds"},
		{cuda.ComputeExclusiveProcess, 999, "off the bus"},
		{cuda.ComputeDefault, 999, "off the bus"},
	} {
		machine := cudatest.Server(1)
		machine.Devices[0].ComputeMode = c.mode
		sim := cudatest.New(machine)
		Check(t, sim.Driver().Init())
		sim.Fail("cuDevicePrimaryCtxRetain", 0, c.code)
		_, err := sim.Driver().PrimaryCtxRetain(0)
		WantError(t, err, c.code, cuda.ErrDeviceUnavailable)
		WantText(t, fmt.Sprint(err), c.text)
	}
}
