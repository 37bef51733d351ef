//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package intercept_test

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

var adaptive = cudactx.WithMode(flags.Adaptive)

func logTo(log *strings.Builder) cudactx.Option {
	return cudactx.WithLogger(slog.New(slog.NewTextHandler(log, nil)))
}

func TestAManagerLoadsTheShimForAdaptive(t *testing.T) {
	h := &host{t: t}
	h.child("before any library", nil, func(t *testing.T) {
		var log strings.Builder
		manager := open(t, adaptive, logTo(&log))
		Equal(t, "the shim", shimOf(t, manager), cudactx.ShimStatus{Active: true})
		WantText(t, log.String(), "go through the shim")
		wantWaits(t, "a library's waits", blockInTheShim, blockInTheShim)
		Equal(t, "the driver's flags", callHosted(t, "primary_flags", 0), yield)
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		Equal(t, "event flags", gpu.EventFlags(), 0)
		Equal(t, "drift", Must(manager.Status())(t)[0].Drifted, false)
		Equal(t, "files written", len(Must(os.ReadDir(os.Getenv("TMPDIR")))(t)), 0)
	})
	h.child("in a program that links against the driver and has started it", nil, func(t *testing.T) {
		callHosted(t, "start_runtime")
		Equal(t, "the shim", shimOf(t, open(t, adaptive)), cudactx.ShimStatus{Active: true, Late: true})
		wantWaits(t, "the linked calls", blockInTheShim, blockInTheShim)
	})
	h.child("after a library has taken the driver's addresses", nil, func(t *testing.T) {
		callHosted(t, "start_runtime")
		manager := open(t, adaptive)
		Equal(t, "asleep in a short wait", callHosted(t, "percent_asleep", 0, 150), 0)
		if asleep := callHosted(t, "percent_asleep", 0, 50000); asleep < 85 {
			t.Errorf("a long wait slept for %d%% of its time", asleep)
		}
		Check(t, manager.Apply(Must(flags.Parse("adaptive,1=yield"))(t)))
		Equal(t, "a wait on a device that is to yield", callHosted(t, "percent_asleep", 1, 50000), -1)
	})
	h.child("after the program has set the blocking flag", nil, func(t *testing.T) {
		callHosted(t, "set_primary_flags", 0, block)
		open(t, adaptive)
		Equal(t, "the driver's flags", callHosted(t, "primary_flags", 0), yield)
	})
	h.child("and leaves other devices as they are", variables("CUDACTX_SETTINGS=spin"), func(t *testing.T) {
		callHosted(t, "start_runtime")
		Check(t, cudactx.SetSyncMode(flags.Spin))
		callHosted(t, "set_primary_flags", 0, yield)
		manager := open(t, cudactx.WithOverride("1", flags.Adaptive))
		Equal(t, "the mode", Must(manager.Status())(t)[0].Actual, flags.Yield)
		Equal(t, "a wait on the device that the program set to yield", callHosted(t, "percent_asleep", 0, 50000), -1)
		wantWaits(t, "new contexts", yield, blockInTheShim)
	})
	h.child("and asks no device anything, since one may hang", nil, func(t *testing.T) {
		callHosted(t, "start_runtime")
		before := callHosted(t, "driver_calls")
		Check(t, shim.Load())
		Equal(t, "calls, of which one counts the devices", callHosted(t, "driver_calls")-before, 1)
	})
	h.child("by SetSyncMode", nil, func(t *testing.T) {
		Check(t, cudactx.SetSyncMode(flags.Adaptive))
		wantWaits(t, "a library's waits", blockInTheShim, blockInTheShim)
	})
	h.child("by a selector", nil, func(t *testing.T) {
		Equal(t, "the shim", shimOf(t, open(t, cudactx.WithOverride("1", flags.Adaptive))), cudactx.ShimStatus{Active: true})
		wantWaits(t, "a library's waits", yield, blockInTheShim)
	})
	for name, change := range map[string]func(*cudactx.Manager, *cudactx.Context) error{
		"by Apply":   func(m *cudactx.Manager, _ *cudactx.Context) error { return m.Apply(Must(flags.Parse("adaptive"))(t)) },
		"by SetMode": func(_ *cudactx.Manager, gpu *cudactx.Context) error { return gpu.SetMode(flags.Adaptive) },
	} {
		h.child(name, nil, func(t *testing.T) {
			manager := open(t, cudactx.WithMode(flags.Block))
			gpu := Must(manager.Retain(t.Context(), 0))(t)
			Equal(t, "the flags of block", callHosted(t, "primary_flags", 0), block)
			Check(t, change(manager, gpu))
			Equal(t, "the flags of adaptive", callHosted(t, "primary_flags", 0), yield)
			Equal(t, "drift", Must(manager.Status())(t)[0].Drifted, false)
			Check(t, gpu.SetMode(flags.Spin))
			Equal(t, "the flags of spin", callHosted(t, "primary_flags", 0), spin)
		})
	}
	h.child("whatever the off switch says, without the environment", variables("CUDACTX_DISABLE=1"), func(t *testing.T) {
		Equal(t, "the shim", shimOf(t, open(t, adaptive, cudactx.WithoutEnvironment())), cudactx.ShimStatus{Active: true})
		wantWaits(t, "a library's waits", blockInTheShim, blockInTheShim)
	})
}

func TestAManagerLoadsNoShim(t *testing.T) {
	h := &host{t: t}
	h.child("for another mode", nil, func(t *testing.T) {
		for _, mode := range []flags.Mode{flags.Keep, flags.Auto, flags.Spin, flags.Yield, flags.Block} {
			WantText(t, shimOf(t, open(t, cudactx.WithMode(mode))).String(), "not active", "adaptive")
		}
		Equal(t, "shims", loadedShims(t), 0)
	})
	h.child("where the environment beats adaptive", variables("CUDACTX_SYNC=block"), func(t *testing.T) {
		open(t, adaptive)
		Equal(t, "shims", loadedShims(t), 0)
	})
	h.child("when that is forbidden", nil, func(t *testing.T) {
		var log strings.Builder
		manager := open(t, adaptive, cudactx.WithoutShim(), logTo(&log))
		WantText(t, shimOf(t, manager).Reason, "WithoutShim")
		WantText(t, log.String(), "blocking flag", "WithoutShim")
		Equal(t, "shims", loadedShims(t), 0)
		Equal(t, "the driver's flags", callHosted(t, "primary_flags", 0), block)
		Equal(t, "event flags", Must(manager.Retain(t.Context(), 0))(t).EventFlags(), cuda.EventBlockingSync)
	})
	h.child("under the off switch, and writes no flag", variables("CUDACTX_DISABLE=1", "CUDACTX_SYNC=junk"), func(t *testing.T) {
		Check(t, intercept.Install())
		manager := open(t, adaptive, cudactx.WithFlags(flags.SyncMemoryOps))
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		Check(t, gpu.SetMode(flags.Block))
		Check(t, gpu.Synchronize(t.Context()))
		WantText(t, shimOf(t, manager).Reason, "CUDACTX_DISABLE")
		Equal(t, "shims", loadedShims(t), 0)
		Equal(t, "the driver's flags", callHosted(t, "primary_flags", 0), auto)
	})
}

func TestAdaptiveIsTheBlockingFlagWhereThereCanBeNoShim(t *testing.T) {
	h := &host{t: t}
	wantFlag := func(t *testing.T, manager *cudactx.Manager, reason string) {
		WantText(t, shimOf(t, manager).Reason, reason)
		Equal(t, "the mode", Must(manager.Status())(t)[0].Actual, flags.Block)
	}
	h.child("it cannot be loaded", nil, func(t *testing.T) {
		Check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1024, Max: unix.RLIM_INFINITY}))
		manager := open(t, adaptive)
		Check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}))
		wantFlag(t, manager, "loading the shim")
	})
	h.child("the driver never yields", func() []string { return []string{"CUDACTX_LIBRARY=" + shimtest.BuildDriver(t, "-DNO_YIELD")} }, func(t *testing.T) {
		wantFlag(t, open(t, adaptive), "cannot be redirected")
	})
	h.child("the manager has a second driver", func() []string { return []string{"SECOND=" + shimtest.BuildDriver(t)} }, func(t *testing.T) {
		Must(cuda.Load())(t)
		wantFlag(t, open(t, adaptive, cudactx.WithLibrary(os.Getenv("SECOND"))), "first library named libcuda.so.1")
	})
}

func TestTheShimKeepsItsModeWhenTheFlagsCannotBeWritten(t *testing.T) {
	(&host{t: t}).child("in a retain or a change", nil, func(t *testing.T) {
		first := open(t, cudactx.WithMode(flags.Yield))
		open(t, adaptive)
		callHosted(t, "fail_flag_writes")
		WantError(t, ErrorOf(first.Retain(t.Context(), 0)), cuda.ErrorUnknown)
		wantWaits(t, "after a failed retain", blockInTheShim, blockInTheShim)
		WantError(t, first.Apply(Must(flags.Parse("spin"))(t)), cuda.ErrorUnknown)
		wantWaits(t, "after a failed change", blockInTheShim, blockInTheShim)
	})
}
