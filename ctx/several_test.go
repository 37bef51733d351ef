package cudactx_test

// Several GPUs, some broken or hung. The tests with deadlines run on a fake clock.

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

const retainCall = "cuDevicePrimaryCtxRetain"

// failedDevices walks a joined error.
func failedDevices(err error) (ordinals []int) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			ordinals = append(ordinals, failedDevices(part)...)
		}
	} else if failure := new(cudactx.DeviceError); errors.As(err, &failure) {
		ordinals = append(ordinals, failure.Ordinal)
	}
	return ordinals
}

func ordinalsOf(gpus []*cudactx.Context) string {
	var ordinals []int
	for _, gpu := range gpus {
		ordinals = append(ordinals, gpu.Ordinal())
	}
	return fmt.Sprint(ordinals)
}

func inASecond(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestOnlyTheDevicesUsedGetAContext(t *testing.T) {
	sim := server(t, 8)
	manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithPeerAccess())
	Must(manager.Status())(t)
	Check(t, Must(manager.Retain(t.Context(), 5))(t).Synchronize(t.Context()))
	sim.wantActivations("0 0 0 0 0 1 0 0")
	Equal(t, "selected", ordinalsOf(Must(manager.RetainSelected(t.Context(), "5-6,2"))(t)), "[2 5 6]")
	sim.wantActivations("0 0 1 0 0 1 1 0")
	Check(t, manager.Close())
	sim.wantRetains("0 0 0 0 0 0 0 0")
}

func TestRetainAllIsAllOrNothing(t *testing.T) {
	sim := server(t, 4)
	manager := sim.open(cudactx.WithMode(flags.Block))
	Must(manager.Retain(t.Context(), 0))(t)
	repairOne := sim.Fail(retainCall, 1, cuda.ErrorDeviceUnavailable)
	repairOther := sim.Fail(retainCall, 3, cuda.ErrorUnknown)

	_, err := manager.RetainAll(t.Context())
	WantError(t, err, cuda.ErrorDeviceUnavailable, cuda.ErrorUnknown, cuda.ErrDeviceUnavailable)
	Equal(t, "failed devices", fmt.Sprint(failedDevices(err)), "[1 3]")
	sim.wantRetains("1 0 0 0")
	sim.wantFlags("4 4 4 4")

	repairOne()
	repairOther()
	Must(manager.RetainAll(t.Context()))(t)
	Equal(t, "error after a success", Must(manager.Status())(t)[1].Err, nil)
}

func TestFlagsAreRolledBack(t *testing.T) {
	sim := server(t, 3)
	sim.foreignRetain(0, 0x82)
	manager := sim.open(cudactx.WithOverride("1", flags.Spin))
	sim.Fail("cuDevicePrimaryCtxSetFlags", 2, cuda.ErrorUnknown)
	WantError(t, ErrorOf(sim.tryOpen(cudactx.WithMode(flags.Block))), cuda.ErrorUnknown)
	WantError(t, manager.Apply(policy(t, "block")), cuda.ErrorUnknown)
	sim.wantFlags("82 1 0")
	Equal(t, "wanted mode", Must(manager.Status())(t)[1].Wanted, flags.Spin)
}

func TestCarryingOnWithHealthyDevices(t *testing.T) {
	spec := cudatest.Server(4)
	sim := simulate(t, spec)
	sim.Fail("", 1, cuda.ErrorUnknown) // off the bus
	sim.Fail(retainCall, 2, cuda.ErrorDeviceUnavailable)
	WantError(t, ErrorOf(sim.tryOpen()), cuda.ErrDeviceUnavailable)

	manager := sim.open(cudactx.WithHealthyDevices(), cudactx.WithMode(flags.Block), cudactx.WithOverride(spec.Devices[1].UUID, flags.Spin))
	Equal(t, "retained", ordinalsOf(Must(manager.RetainAll(t.Context()))(t)), "[0 3]")
	for i, want := range []error{nil, cuda.ErrorUnknown, cuda.ErrorDeviceUnavailable, nil} {
		WantError(t, Must(manager.Status())(t)[i].Err, want)
	}
	Check(t, manager.Apply(policy(t, "yield")))
	sim.wantFlags("2 0 2 2")
	WantError(t, ErrorOf(manager.RetainSelected(t.Context(), "1,2")), cuda.ErrorUnknown, cuda.ErrorDeviceUnavailable)
}

func TestFailedOpenCanBeTriedAgain(t *testing.T) {
	sim := server(t, 1)
	repair := sim.Fail("cuInit", cudatest.AnyDevice, cuda.ErrorSystemNotReady)
	WantError(t, ErrorOf(sim.tryOpen()), cuda.ErrDriverBroken, cuda.ErrorSystemNotReady)
	repair()
	sim.open()
	WantError(t, ErrorOf(cudactx.Open(t.Context(), cudactx.WithDriver(cudatest.New(cudatest.Machine{}).Driver()))), cuda.ErrNoDevice)
}

func TestOpenKeepsItsDeadline(t *testing.T) {
	for call, ordinal := range map[string]int{"cuInit": cudatest.AnyDevice, "cuDeviceGetName": 1, "cuDevicePrimaryCtxSetFlags": 1} {
		synctest.Test(t, func(t *testing.T) {
			sim, start := server(t, 2), time.Now()
			resume := sim.Stall(call, ordinal)
			_, err := cudactx.Open(inASecond(t), cudactx.WithDriver(sim.Driver()), cudactx.WithMode(flags.Block))
			WantError(t, err, context.DeadlineExceeded)
			Equal(t, "time taken with "+call+" hung", time.Since(start), time.Second)
			resume()
			synctest.Wait()
			sim.wantFlags("0 0")
		})
	}
}

func TestOpenGoesRoundAHungDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 3)
		defer sim.Stall("", 1)()
		manager := Must(cudactx.Open(inASecond(t), cudactx.WithDriver(sim.Driver()), cudactx.WithMode(flags.Block), cudactx.WithHealthyDevices()))(t)
		sim.wantFlags("4 0 4")
		WantError(t, Must(manager.Status())(t)[1].Err, context.DeadlineExceeded)
	})
}

func TestHungRetainIsReleasedWhenItEnds(t *testing.T) {
	for _, c := range []struct {
		option  cudactx.Option
		err     error
		retains string
	}{{nil, context.DeadlineExceeded, "0 0 0"}, {cudactx.WithHealthyDevices(), nil, "1 0 1"}} {
		synctest.Test(t, func(t *testing.T) {
			sim, start := server(t, 3), time.Now()
			manager := sim.open(cudactx.WithMode(flags.Block), c.option)
			resume := sim.Stall(retainCall, 1)
			WantError(t, ErrorOf(manager.RetainAll(inASecond(t))), c.err)
			sim.wantRetains(c.retains)

			time.Sleep(time.Minute)
			WantError(t, Must(manager.Status())(t)[1].Err, context.DeadlineExceeded)
			Check(t, manager.Apply(policy(t, "spin")))
			Check(t, Must(manager.Retain(t.Context(), 0))(t).Release())
			Equal(t, "time taken", time.Since(start), time.Second+time.Minute)

			resume()
			synctest.Wait()
			Equal(t, "the late retain happened", sim.State(1).Activations, 1)
			sim.wantRetains(c.retains)
		})
	}
}

func TestDeviceThatHangsLaterBlocksNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 2)
		manager := sim.open(cudactx.WithMode(flags.Block))
		resume, start := sim.Stall("", 1), time.Now()
		for range 3 {
			s := Must(manager.Status())(t)
			Equal(t, "the healthy device's mode", s[0].Actual, flags.Block)
			Equal(t, "its error", s[0].Err, nil)
			WantError(t, s[1].Err, context.DeadlineExceeded)
		}
		Check(t, Must(manager.Retain(t.Context(), 0))(t).SetMode(flags.Spin))
		Equal(t, "time taken: only the first Status waits", time.Since(start), time.Second)

		WantError(t, manager.Apply(policy(t, "yield")), context.DeadlineExceeded)
		resume()
		synctest.Wait()
		sim.wantFlags("1 4")
	})
}

func TestCloseDuringARetain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 1)
		manager, outcome := sim.open(), make(chan error)
		resume := sim.Stall(retainCall, 0)
		go func() { outcome <- ErrorOf(manager.Retain(t.Context(), 0)) }()
		synctest.Wait()
		Check(t, manager.Close())
		resume()
		WantError(t, <-outcome, cudactx.ErrClosed)
		sim.wantRetains("0")
	})
}

func TestStartUpOptionsApplyOnEachActivation(t *testing.T) {
	spec := cudatest.Server(4)
	spec.Devices[3].PeerGroup = 0
	sim := simulate(t, spec)
	options := []cudactx.Option{
		cudactx.WithMode(flags.Block), cudactx.WithFlags(flags.SyncMemoryOps),
		cudactx.WithLimit(cuda.LimitStackSize, 4096), cudactx.WithPeerAccess(),
	}
	check := func() {
		t.Helper()
		sim.wantFlags("84 84 84 84")
		sim.want("peers", "[1 2] [0 2] [0 1] []", func(s cudatest.State) string { return fmt.Sprint(s.Peers) })
		sim.want("stack", "4096 4096 4096 4096", func(s cudatest.State) string { return fmt.Sprint(s.Limits[cuda.LimitStackSize]) })
	}
	manager := sim.open(options...)
	gpus := Must(manager.RetainAll(t.Context()))(t)
	check()
	Check(t, gpus[0].Release())
	Check(t, sim.Driver().PrimaryCtxReset(1))
	Must(manager.RetainAll(t.Context()))(t)
	check()
	Must(sim.open(options...).RetainAll(t.Context()))(t) // peer access is already enabled
	check()
}

func TestFailedStartUpOptionLeavesNothingRetained(t *testing.T) {
	for _, call := range []string{"cuCtxSetLimit", "cuCtxEnablePeerAccess"} {
		sim := server(t, 3)
		sim.Fail(call, 1, cuda.ErrorOutOfMemory)
		manager := sim.open(cudactx.WithLimit(cuda.LimitStackSize, 4096), cudactx.WithPeerAccess())
		WantError(t, ErrorOf(manager.RetainAll(t.Context())), cuda.ErrorOutOfMemory)
		sim.wantRetains("0 0 0")
	}
}

func slowServer(devices int, slowest time.Duration) cudatest.Machine {
	spec := cudatest.Server(devices)
	for i := range spec.Devices {
		spec.Devices[i].ActivationTime = slowest * time.Duration(i+1) / time.Duration(devices)
	}
	return spec
}

func TestDevicesComeUpInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		Must(simulate(t, slowServer(8, time.Second)).open().RetainAll(t.Context()))(t)
		Equal(t, "time taken", time.Since(start), time.Second)
	})
}

// BenchmarkManyDevices has two targets: a ratio to the slowest of 8 devices of at
// most 1.2, and a cost per device that is about the same for 80 as for 8.
func BenchmarkManyDevices(b *testing.B) {
	bringUp := func(spec cudatest.Machine) float64 {
		sim, start := simulate(b, spec), time.Now()
		manager := Must(sim.tryOpen(cudactx.WithMode(flags.Block)))(b)
		Must(manager.RetainAll(b.Context()))(b)
		taken := time.Since(start)
		Check(b, manager.Close())
		return float64(taken)
	}
	const slowest = 100 * time.Millisecond
	var slow, eight, eighty float64
	for b.Loop() {
		slow += bringUp(slowServer(8, slowest))
		for range 10 {
			eight, eighty = eight+bringUp(cudatest.Server(8)), eighty+bringUp(cudatest.Server(80))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slow/float64(b.N)/float64(slowest), "time/slowest")
	b.ReportMetric(eighty/80/(eight/8), "per-device-80/8")
}
