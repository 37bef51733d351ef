//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package intercept_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func followsTheManager(t *testing.T) {
	Check(t, intercept.Install())
	Check(t, intercept.Install())
	manager := open(t)
	wantWaits(t, "without a mode", yield, yield)
	Check(t, manager.Apply(Must(flags.Parse("adaptive,1=spin"))(t)))
	wantWaits(t, "after Apply", blockInTheShim, spin)
	Check(t, Must(manager.Retain(t.Context(), 1))(t).SetMode(flags.Block))
	wantWaits(t, "after SetMode", blockInTheShim, blockInTheShim)
	Equal(t, "files written", len(Must(os.ReadDir(os.Getenv("TMPDIR")))(t)), 0)
}

func TestInstall(t *testing.T) {
	h := &host{t: t}
	h.child("before the driver is loaded", nil, followsTheManager)
	h.child("after it is loaded", nil, func(t *testing.T) {
		Must(cuda.Load())(t)
		followsTheManager(t)
	})
	h.child("a driver that is named", func() []string { return []string{"LD_LIBRARY_PATH=", "CUDACTX_LIBRARY=" + h.driver} }, followsTheManager)
	h.child("a driver whose start goes unnoticed", func() []string {
		return []string{"CUDACTX_LIBRARY=" + shimtest.BuildDriver(t, "-nostartfiles")}
	}, followsTheManager)
	h.child("a library loads the driver before any manager", nil, func(t *testing.T) {
		Check(t, intercept.Install())
		callHosted(t, "start_runtime")
		Equal(t, "the shim", shimOf(t, open(t, cudactx.WithMode(flags.Block))), cudactx.ShimStatus{Active: true})
	})
	h.child("after a manager has set its modes", nil, func(t *testing.T) {
		manager := open(t, cudactx.WithMode(flags.Block), cudactx.WithOverride("1", flags.Spin))
		Check(t, intercept.Install())
		wantWaits(t, "a library's waits", blockInTheShim, spin)
		Equal(t, "the driver's flags", callHosted(t, "primary_flags", 0), yield)
		Equal(t, "the shim", shimOf(t, manager), cudactx.ShimStatus{Active: true, Late: true})
		Equal(t, "drift", Must(manager.Status())(t)[0].Drifted, false)
	})
	h.child("on the simulator, with no driver", variables("LD_LIBRARY_PATH=", "CUDACTX_LIBRARY=/none/libcuda.so.1"), func(t *testing.T) {
		Check(t, intercept.Install())
		manager := open(t, cudactx.WithDriver(cudatest.New(cudatest.Server(1)).Driver()), adaptive)
		WantText(t, shimOf(t, manager).Reason, "simulated")
	})
	h.child("under a sharing layer", func() []string {
		return []string{"LD_PRELOAD=" + shimtest.Build(t, "layer.so", "-shared", "-fPIC", shimtest.Source(t, "../launch/testdata/layer.c"), "-ldl")}
	}, func(t *testing.T) {
		Check(t, intercept.Install())
		Equal(t, "the shim", shimOf(t, open(t, adaptive)), cudactx.ShimStatus{Active: true})
	})
	h.child("for a debugger", nil, func(t *testing.T) {
		Check(t, intercept.Install())
		// Another process must get the shim by the name that this one knows it by.
		var dladdr func(address uintptr, info *[4]*byte) int32
		var info [4]*byte
		purego.RegisterLibFunc(&dladdr, purego.RTLD_DEFAULT, "dladdr")
		dladdr(Must(purego.Dlsym(purego.RTLD_DEFAULT, "cudactx_join"))(t), &info)
		Check(t, exec.CommandContext(t.Context(), "grep", "-q", "cudactx_join", unix.BytePtrToString(info[0])).Run())
	})
}

func TestAManagerUnderRun(t *testing.T) {
	h := &host{t: t}
	underTheDefault := func() []string { return shimtest.Variables(t, shim.Settings{}) }
	withAPolicy := func() []string {
		return shimtest.Variables(t, shim.Settings{Modes: &shim.Modes{Fallback: flags.Adaptive, Rules: []shim.Rule{{UUID: shimtest.UUIDs[1], Mode: flags.Spin}}}})
	}
	h.child("with no policy", underTheDefault, func(t *testing.T) {
		manager := open(t)
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		wantWaits(t, "a manager with none either", blockInTheShim, blockInTheShim)
		Check(t, gpu.SetMode(flags.Spin))
		wantWaits(t, "the program beats the default", spin, blockInTheShim)

		// A rollback returns to the default, and writes back the block that the manager had read.
		control.SetMode(manager.Driver(), shimtest.UUIDs[0], 0, flags.Keep)
		Check(t, manager.Driver().PrimaryCtxSetFlags(0, cuda.ContextFlags(flags.Bits(0).WithMode(flags.Block))))
		wantWaits(t, "after a rollback", blockInTheShim, blockInTheShim)
	})
	underRun := func(t *testing.T) {
		manager := open(t, cudactx.WithMode(flags.Yield))
		Equal(t, "policy", manager.Policy().String(), "adaptive,1=spin")
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		Check(t, gpu.Synchronize(t.Context()))
		Equal(t, "drift", Must(manager.Status())(t)[0].Drifted, false)
		wantWaits(t, "run beats the program", blockInTheShim, spin)

		open(t, cudactx.WithMode(flags.Yield), cudactx.WithoutEnvironment())
		wantWaits(t, "unless that ignores its environment", yield, yield)
		Equal(t, "shims", loadedShims(t), 1)
	}
	h.child("with a policy", withAPolicy, underRun)
	h.child("after Install", withAPolicy, func(t *testing.T) {
		Check(t, intercept.Install())
		underRun(t)
	})
}
