package cudactx_test

// What counts as a device's failure, and what does not.

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func TestDeviceThatFinishesItsWorkIsNotHung(t *testing.T) {
	for name, destroy := range map[string]func(machine, *cudactx.Manager, *cudactx.Context) error{
		"release": func(_ machine, _ *cudactx.Manager, gpu *cudactx.Context) error { return gpu.Release() },
		"reset": func(sim machine, manager *cudactx.Manager, gpu *cudactx.Context) error {
			return errors.Join(ErrorOf(sim.Driver().PrimaryCtxRetain(0)), gpu.Release(), manager.Reset(sim.t.Context(), 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := server(t, 2)
				manager := sim.open(cudactx.WithMode(flags.Yield))
				gpu := Must(manager.Retain(t.Context(), 0))(t)
				sim.stream(gpu, time.Minute)
				destroyed := begin(func() error { return destroy(sim, manager, gpu) })
				time.Sleep(10 * time.Second)

				start, resume := time.Now(), sim.Stall("", 0) // the driver may hold up other calls meanwhile
				s := fixture.Status(t, manager)
				Check(t, s.Err)
				Equal(t, "active", s.Active, true)
				Equal(t, "the mode", s.Actual, flags.Yield)
				Check(t, manager.Apply(policy(t, "1=block")))
				Check(t, manager.Apply(policy(t, "0=spin")))
				Equal(t, "drifted", fixture.Status(t, manager).Drifted, false)
				Equal(t, "time taken", time.Since(start), 0)
				err := ErrorOf(manager.Retain(inASecond(t), 0))
				WantError(t, err, context.DeadlineExceeded)
				WantText(t, err.Error(), "GPU work to finish")
				resume()

				Check(t, destroyed())
				sim.wantFlags("1 4")
				Check(t, fixture.Status(t, manager).Err)
			})
		})
	}
}

func TestRetainWaitsForTheLastRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 1)
		manager := sim.open(cudactx.WithMode(flags.Block))
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		sim.stream(gpu, time.Minute)
		released := begin(gpu.Release)
		Must(manager.Retain(t.Context(), 0))(t)
		Check(t, released())
		sim.wantActivations("2")
		sim.wantFlags("4")
	})
}

func TestCallersDeadlineIsNoFailureOfTheDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simulate(t, slowServer(1, 100*ms))
		manager := sim.open()
		for _, limit := range []time.Duration{0, 10 * ms} {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			WantError(t, ErrorOf(manager.Retain(ctx, 0)), context.DeadlineExceeded)
			WantError(t, ErrorOf(manager.RetainAll(ctx)), context.DeadlineExceeded)
			WantError(t, manager.Reset(ctx, 0), context.DeadlineExceeded)
			cancel()
			Check(t, fixture.Status(t, manager).Err)
		}
		time.Sleep(time.Minute)
		Check(t, fixture.Status(t, manager).Err)
	})
}

func TestHangIsReportedOnlyWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 1)
		manager, resume := sim.open(), sim.Stall(retainCall, 0)
		WantError(t, ErrorOf(manager.Retain(inASecond(t), 0)), context.DeadlineExceeded)
		time.Sleep(10 * time.Second) // a cold GPU may take as long
		Check(t, fixture.Status(t, manager).Err)
		time.Sleep(time.Minute)
		WantError(t, fixture.Status(t, manager).Err, context.DeadlineExceeded)
		resume()
		synctest.Wait()
		Check(t, fixture.Status(t, manager).Err)
	})
}

func TestResetRecordsItsOutcome(t *testing.T) {
	sim := server(t, 1)
	manager, repair := sim.open(), sim.Fail("cuDevicePrimaryCtxReset", 0, cuda.ErrorUnknown)
	WantError(t, manager.Reset(t.Context(), 0), cuda.ErrorUnknown)
	WantError(t, fixture.Status(t, manager).Err, cuda.ErrorUnknown)
	repair()
	Check(t, manager.Reset(t.Context(), 0))
	Check(t, fixture.Status(t, manager).Err)

	Must(manager.Retain(t.Context(), 0))(t)
	WantError(t, manager.Reset(t.Context(), 0), cudactx.ErrHeld)
	Check(t, fixture.Status(t, manager).Err)
}

func TestEveryFaultShowsInStatusAndFailsRetain(t *testing.T) {
	for code, kind := range map[cuda.Result]error{
		214: cuda.ErrHardwareFault, 220: cuda.ErrHardwareFault, 226: cuda.ErrHardwareFault,
		cuda.ErrorUnknown: cuda.ErrDeviceUnavailable, cuda.ErrorIllegalAddress: cuda.ErrRestartNeeded,
	} {
		sim := server(t, 2)
		manager, onlooker := sim.open(), sim.open()
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		stream := sim.stream(gpu, time.Hour)
		sim.Fault(0, code)
		WantError(t, gpu.WaitStream(t.Context(), stream), code, kind)
		for _, m := range []*cudactx.Manager{manager, onlooker} {
			WantError(t, fixture.Status(t, m).Err, code, kind)
			WantError(t, ErrorOf(m.Retain(t.Context(), 0)), code, kind)
			Must(m.Retain(t.Context(), 1))(t)
		}
		sim.wantRetains("1 2")
	}
}

func TestFaultStaysInStatusUntilTheDeviceIsSeenHealthy(t *testing.T) {
	for name, restore := range map[string]func(*cudactx.Manager) error{
		"reset":  func(m *cudactx.Manager) error { return m.Reset(t.Context(), 0) },
		"retain": func(m *cudactx.Manager) error { return ErrorOf(m.Retain(t.Context(), 0)) },
	} {
		sim := server(t, 1)
		manager, onlooker := sim.open(cudactx.WithMode(flags.Block)), sim.open(cudactx.WithMode(flags.Block))
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		repair := sim.Fail("cuStreamIsCapturing", 0, 214)
		WantError(t, fixture.Status(t, manager).Err, cuda.ErrHardwareFault)
		Check(t, gpu.Release())
		repair()
		repair = sim.Fail(retainCall, 0, 214)
		WantError(t, ErrorOf(onlooker.Retain(t.Context(), 0)), cuda.ErrHardwareFault)
		repair()
		for _, m := range []*cudactx.Manager{manager, onlooker} {
			Check(t, m.Reapply())
			WantError(t, fixture.Status(t, m).Err, cuda.ErrHardwareFault)
		}
		Check(t, restore(manager))
		Equal(t, "the error after a "+name, fixture.Status(t, manager).Err, nil)
	}
}

func TestPeersFaultIsNotTheDevices(t *testing.T) {
	for _, code := range []cuda.Result{214, cuda.ErrorUnknown} {
		sim := server(t, 2)
		manager := sim.open(cudactx.WithPeerAccess())
		Must(manager.Retain(t.Context(), 1))(t)
		sim.Fault(1, code)
		Must(manager.Retain(t.Context(), 0))(t)
		Check(t, fixture.Status(t, manager).Err)
	}
}

func TestRepeatedApplyMendsWhatItFinds(t *testing.T) {
	sim := server(t, 2)
	manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithFlags(flags.SyncMemoryOps))
	repair := sim.Fail(setFlagsCall, 0, cuda.ErrorUnknown)
	WantError(t, manager.Apply(policy(t, "spin")), cuda.ErrorUnknown)
	repair()
	Check(t, sim.Driver().PrimaryCtxSetFlags(1, 4))
	Check(t, manager.Apply(policy(t, "block")))
	Check(t, fixture.Status(t, manager).Err)
	Equal(t, "the bits are back", sim.State(1).Flags, sim.State(0).Flags)
}

func TestReapplyCarriesOnWhileADeviceWithoutAModeIsLeft(t *testing.T) {
	sim := server(t, 2)
	manager := sim.open(cudactx.WithOverride("1", flags.Spin), cudactx.WithHealthyDevices())
	defer sim.Fail("", 1, cuda.ErrorUnknown)()
	Check(t, manager.Reapply())
	WantError(t, Must(manager.Status())(t)[1].Err, cuda.ErrorUnknown)
}

func TestProhibitedDeviceIsNotCalledLost(t *testing.T) {
	spec := cudatest.Server(1)
	spec.Devices[0].ComputeMode = cuda.ComputeProhibited
	err := ErrorOf(simulate(t, spec).open().Retain(t.Context(), 0))
	WantError(t, err, cuda.ErrorUnknown, cuda.ErrDeviceUnavailable)
	WantText(t, err.Error(), "compute mode is prohibited")
	WantOtherError(t, err, cuda.ErrHardwareFault)
	WantNoText(t, err.Error(), "bus")
}
