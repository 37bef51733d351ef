package cudactx_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// mixedServer has GPUs of compute capability 8.6, 9.0, 8.0 and 10.0.
func mixedServer(t *testing.T) machine {
	spec := cudatest.Server(4)
	for i, tenths := range []int{86, 90, 80, 100} {
		spec.Devices[i].ComputeMajor, spec.Devices[i].ComputeMinor = tenths/10, tenths%10
	}
	return simulate(t, spec)
}

func TestRetainFirstGoesByTheOrderWritten(t *testing.T) {
	for selectors, want := range map[string]string{
		"all":               "1 0 0 0",
		"2,0":               "0 0 1 0",
		"sm_90+":            "0 1 0 0",
		"sm_120,sm_100,all": "0 0 0 1",
	} {
		t.Run(selectors, func(t *testing.T) {
			sim := mixedServer(t)
			Must(sim.open().RetainFirst(t.Context(), selectors))(t)
			sim.wantActivations(want)
			sim.wantRetains(want)
		})
	}
}

func TestAPolicySelectsByCapability(t *testing.T) {
	sim := mixedServer(t)
	sim.open(cudactx.WithPolicy(policy(t, "sm_86+=block,sm_90=spin")))
	sim.wantFlags("4 1 0 4")
}

func TestRetainFirstPassesOverWhatIsTakenOrLost(t *testing.T) {
	const uncorrectableECC = 214
	spec := cudatest.Server(7)
	spec.Devices[0].ComputeMode = cuda.ComputeProhibited
	sim := simulate(t, spec)
	manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithLimit(cuda.LimitMallocHeapSize, 1<<30))
	sim.Fail(retainCall, 1, cuda.ErrorDeviceUnavailable)
	sim.Fail(retainCall, 2, cuda.ErrorOutOfMemory)
	sim.Fail("", 3, cuda.ErrorUnknown)
	sim.Fail(retainCall, 4, uncorrectableECC)
	sim.Fail("cuCtxSetLimit", 5, cuda.ErrorOutOfMemory)

	_, err := manager.RetainFirst(t.Context(), "5,0-4,1")
	WantError(t, err, cuda.ErrDeviceUnavailable, cuda.ErrHardwareFault)
	Equal(t, "failed devices", fmt.Sprint(failedDevices(err)), "[5 0 1 2 3 4]")
	WantText(t, fmt.Sprint(err), `no device that "5,0-4,1" picks is usable`, "prohibited", "exclusive mode", "off the bus")
	sim.wantRetains("0 0 0 0 0 0 0")

	Equal(t, "device", Must(manager.RetainFirst(t.Context(), "all"))(t).Ordinal(), 6)
	sim.wantRetains("0 0 0 0 0 0 1")
	WantError(t, Must(manager.Status())(t)[1].Err, cuda.ErrorDeviceUnavailable)
}

func TestRetainFirstStopsAtAFailureThatIsNotTheDevices(t *testing.T) {
	sim := server(t, 3)
	sim.Fail(retainCall, 0, cuda.ErrorDeviceUnavailable)
	sim.Fail(retainCall, 1, cuda.ErrorIllegalAddress)
	_, err := sim.open().RetainFirst(t.Context(), "all")
	WantError(t, err, cuda.ErrRestartNeeded)
	WantOtherError(t, err, cuda.ErrDeviceUnavailable)
	WantText(t, fmt.Sprint(err), "device 0", "passed over")
	sim.wantActivations("0 0 0")
}

func TestRetainFirstRefusesWhatPicksNothing(t *testing.T) {
	sim := mixedServer(t)
	manager := sim.open()
	for selectors, want := range map[string]string{"sm_120+": "sm_86", "0,4": `"4" matches no device`, "": "missing", "sm_9": `"sm_90"`} {
		_, err := manager.RetainFirst(t.Context(), selectors)
		if !errors.As(err, new(*flags.PolicyError)) {
			t.Errorf("%s: got error %v, want a PolicyError", selectors, err)
		}
		WantText(t, fmt.Sprint(err), want)
	}
	var none context.Context
	WantText(t, fmt.Sprint(ErrorOf(manager.RetainFirst(none, "all"))), "is nil")
	Check(t, manager.Close())
	WantError(t, ErrorOf(manager.RetainFirst(t.Context(), "all")), cudactx.ErrClosed)
	sim.wantActivations("0 0 0 0")
}

func TestRetainFirstNamesADeviceThatWasLostBeforeOpen(t *testing.T) {
	sim := server(t, 3)
	sim.Fail("", 0, cuda.ErrorUnknown)
	sim.Fail(retainCall, 1, cuda.ErrorDeviceUnavailable)
	manager := sim.open(cudactx.WithHealthyDevices())
	lost := cudatest.Server(1).Devices[0].UUID
	for selectors, want := range map[string]string{lost: "[0]", lost + ",1": "[1 0]", "0-1": "[0 1]"} {
		_, err := manager.RetainFirst(t.Context(), selectors)
		WantError(t, err, cuda.ErrDeviceUnavailable)
		Equal(t, "failed devices of "+selectors, fmt.Sprint(failedDevices(err)), want)
	}
	Equal(t, "device", Must(manager.RetainFirst(t.Context(), "all"))(t).Ordinal(), 2)
}

func TestRetainFirstBesideAHungDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := cudatest.Server(2)
		spec.Devices[1].ActivationTime = 400 * time.Millisecond // more than half of what device 0 leaves
		sim := simulate(t, spec)
		strict, tolerant := sim.open(), sim.open(cudactx.WithHealthyDevices())
		resume := sim.Stall(retainCall, 0)

		start := time.Now()
		WantError(t, ErrorOf(strict.RetainFirst(inASecond(t), "all")), context.DeadlineExceeded)
		Equal(t, "time by default", time.Since(start), time.Second)
		sim.wantActivations("0 0")

		start = time.Now()
		Equal(t, "device", Must(tolerant.RetainFirst(inASecond(t), "all"))(t).Ordinal(), 1)
		Equal(t, "time under WithHealthyDevices", time.Since(start), 900*time.Millisecond)
		WantError(t, Must(tolerant.Status())(t)[0].Err, context.DeadlineExceeded)

		resume()
		synctest.Wait()
		sim.wantRetains("0 1")
	})
}

func ExampleManager_RetainFirst() {
	sim := cudatest.New(cudatest.Server(4)) // leave out WithDriver to use real GPUs
	sim.Fail("cuDevicePrimaryCtxRetain", 2, cuda.ErrorDeviceUnavailable)
	manager, err := cudactx.Open(context.Background(), cudactx.WithDriver(sim.Driver()))
	must(err)

	gpu, err := manager.RetainFirst(context.Background(), "2,sm_90+") // device 2 is taken
	must(err)
	free, _, err := gpu.Memory()
	must(err)
	fmt.Printf("device %d has %d multiprocessors and %d GiB free\n", gpu.Ordinal(), gpu.Info().Multiprocessors, free>>30)
	must(manager.Close())
	// Output: device 0 has 132 multiprocessors and 80 GiB free
}
