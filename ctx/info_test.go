package cudactx_test

import (
	"fmt"
	"testing"
	"unsafe"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func TestAContextDescribesItsDevice(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		const size = 1 << 30
		info := Must(d.DeviceInfo(0))(t)
		capability := fmt.Sprintf("sm_%d%d", info.ComputeMajor, info.ComputeMinor)
		gpu := Must(fixture.Open(t, d).RetainFirst(t.Context(), "sm_290+,"+capability))(t)
		Equal(t, "driver", gpu.Driver(), d)
		Equal(t, "info", gpu.Info(), info)

		before, total, err := gpu.Memory()
		Check(t, err)
		Equal(t, "total", total, info.MemoryBytes)
		var address uintptr
		Check(t, gpu.Do(func() error { return Must(d.Func("cuMemAlloc_v2"))(t).Call(uintptr(unsafe.Pointer(&address)), size) }))
		after, _, err := gpu.Memory()
		if err != nil || after == 0 || after > before-size {
			t.Errorf("%d bytes were free, and %d are after allocating %d; error %v", before, after, size, err)
		}

		Check(t, gpu.Release())
		Equal(t, "info after the release", gpu.Info(), info)
		_, _, err = gpu.Memory()
		WantError(t, err, cudactx.ErrReleased)
	})
}

func TestMemoryIsOfTheContextsOwnDevice(t *testing.T) {
	spec := cudatest.Server(2)
	spec.Devices[1].MemoryBytes = 24 << 30
	sim := simulate(t, spec)
	gpus := Must(sim.open().RetainAll(t.Context()))(t)
	Check(t, gpus[0].Do(func() error {
		_, total, err := gpus[1].Memory()
		Equal(t, "total", total, 24<<30)
		return err
	}))

	sim.Fail("cuMemGetInfo", 1, cuda.ErrorIllegalAddress)
	_, _, err := gpus[1].Memory()
	WantError(t, err, cuda.ErrRestartNeeded)
	Equal(t, "failed devices", fmt.Sprint(failedDevices(err)), "[1]")
}

func TestStatusNamesTheGPUThatAProcessWasRestoredOnto(t *testing.T) {
	const after = "GPU-ab000000-0000-0000-0000-000000000000"
	byUUID := cudatest.Server(1).Devices[0].UUID + "=block"
	t.Setenv("CUDACTX_SYNC", byUUID)
	sim := server(t, 1)
	manager := sim.open()
	gpu := Must(manager.Retain(t.Context(), 0))(t)
	Must(manager.Status())(t)

	for _, name := range []string{"cuDeviceGetUuid", "cuDeviceGetUuid_v2"} {
		sim.Stub(name, func(args []uintptr) cuda.Result {
			*cudatest.Pointer[[16]byte](args[0]) = [16]byte{0xab}
			return 0
		})
	}
	Equal(t, "UUID in Status", Must(manager.Status())(t)[0].UUID, after)
	Equal(t, "UUID in Info", gpu.Info().UUID, after)
	Equal(t, "devices found by it", fmt.Sprint(Must(manager.Find(after))(t)), "[0]")
	Check(t, manager.Apply(policy(t, byUUID)))
	sim.wantFlags("4")

	sim.Fail("cuDeviceGetName", 0, cuda.ErrorUnknown)
	status := Must(manager.Status())(t)[0]
	Equal(t, "UUID once the device is lost", status.UUID, after)
	WantError(t, status.Err, cuda.ErrDeviceUnavailable)
}
