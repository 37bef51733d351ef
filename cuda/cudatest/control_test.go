package cudatest_test

// What a test can do to the simulator, and not to a GPU.

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func entered(t *testing.T, machine cudatest.Machine) (*cudatest.Sim, *cuda.Driver) {
	sim := cudatest.New(machine)
	Check(t, sim.Driver().Init())
	enter(t, sim.Driver())
	return sim, sim.Driver()
}

func TestDeviceInfoIsTheMachines(t *testing.T) {
	machine := cudatest.Server(1)
	machine.Devices[0].NUMANode, machine.Devices[0].Multiprocessors = 3, 58
	want := machine.Devices[0].DeviceInfo
	_, d := entered(t, machine)
	Equal(t, "with a new driver", Must(d.DeviceInfo(0))(t), want)

	machine.Version, want.NUMANode = 12010, -1
	_, d = entered(t, machine)
	Equal(t, "with one that does not know the NUMA node", Must(d.DeviceInfo(0))(t), want)
}

func TestMisspeltNameIsRefused(t *testing.T) {
	sim := cudatest.New(cudatest.OldDriver(1))
	sim.Stub("cuMemsetD8_v2", nil)
	for _, inject := range []func(string){
		func(name string) { sim.Fail(name, 0, cuda.ErrorUnknown)() },
		func(name string) { sim.Stall(name, 0)() },
	} {
		refusal := func(name string) (text string) {
			defer func() { text = fmt.Sprint(recover()) }()
			inject(name)
			return ""
		}
		for _, name := range []string{"cuDevicePrimaryCtxRetian", "cuinit", "cudaStreamQuery", "_v2"} {
			WantText(t, refusal(name), fmt.Sprintf("no function %q", name))
		}
		for _, name := range []string{"", "cuInit", "cuStreamDestroy", "cuStreamDestroy_v2", "cuCtxGetId", "cuMemsetD8"} {
			Equal(t, "refusal of "+name, refusal(name), "<nil>")
		}
	}
}

func TestFinishOneStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, d := entered(t, cudatest.Server(1))
		busy := func(after cuda.Event, length time.Duration) (cuda.Stream, cuda.Event) {
			stream, event := Must(d.StreamCreate(cuda.StreamNonBlocking))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
			if after != 0 {
				Check(t, d.StreamWaitEvent(stream, after))
			}
			Check(t, sim.Enqueue(stream, length))
			Check(t, d.EventRecord(event, stream))
			return stream, event
		}
		first, firstDone := busy(0, time.Hour)
		follower, _ := busy(firstDone, time.Second)
		other, otherDone := busy(0, time.Hour)
		behindOther, _ := busy(otherDone, time.Hour)
		start := time.Now()
		time.AfterFunc(time.Minute, func() { Equal(t, "finishing", sim.FinishStream(first), nil) })

		Check(t, d.EventSynchronize(firstDone))
		Equal(t, "the first stream's time", time.Since(start), time.Minute)
		Check(t, d.StreamSynchronize(follower))
		Equal(t, "its follower's", time.Since(start), time.Minute+time.Second)
		Equal(t, "the other is done", Must(d.StreamQuery(other))(t), false)

		Check(t, sim.FinishStream(behindOther))
		Equal(t, "done before what it waits for", Must(d.StreamQuery(behindOther))(t), false)
		Check(t, d.CtxSynchronize())
		Equal(t, "everything's time", time.Since(start), time.Hour)

		Check(t, d.StreamDestroy(first))
		WantError(t, sim.FinishStream(first), cuda.ErrorInvalidHandle)
	})
}

func TestStub(t *testing.T) {
	const name = "cuMemGetAddressRange_v2"
	sim, d := entered(t, cudatest.Server(1))
	WantError(t, ErrorOf(d.Func(name)), cuda.ErrorNotSupported)
	sim.Stub(name, func(args []uintptr) cuda.Result {
		*cudatest.Pointer[uint64](args[0]), *cudatest.Pointer[uint64](args[1]) = 3, 4
		return 0
	})
	var base, size uint64
	getRange := Must(d.Func(name))(t)
	Check(t, getRange.Call(uintptr(unsafe.Pointer(&base)), uintptr(unsafe.Pointer(&size)), 5))
	Equal(t, "results", [2]uint64{base, size}, [2]uint64{3, 4})

	sim.Stub(name, nil)
	Check(t, getRange.Call(0, 0, 0))
	sim.Fail(name, 0, cuda.ErrorOutOfMemory)
	WantError(t, getRange.Call(0, 0, 0), cuda.ErrorOutOfMemory)
}

func TestStubReplacesALaunch(t *testing.T) {
	const streamArg = 8
	sim, d := entered(t, cudatest.Server(1))
	launch, stream := Must(d.Func("cuLaunchKernel"))(t), Must(d.StreamCreate(0))(t)
	sim.Stub("cuLaunchKernel", func(args []uintptr) cuda.Result {
		if sim.Enqueue(cuda.Stream(args[streamArg]), time.Hour) != nil {
			return cuda.ErrorInvalidHandle
		}
		return 0
	})
	Check(t, launch.Call(77, 1, 1, 1, 1, 1, 1, 0, uintptr(stream), 0, 0))
	Equal(t, "done", Must(d.StreamQuery(stream))(t), false)
	WantError(t, launch.Call(77, 1, 1, 1, 1, 1, 1, 0, 12345, 0, 0), cuda.ErrorInvalidHandle)
	WantError(t, launch.Call(77), cuda.ErrorInvalidValue)
	Check(t, sim.FinishStream(stream))
}
