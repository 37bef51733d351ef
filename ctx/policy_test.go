package cudactx_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"testing"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestMain(m *testing.M) {
	if os.Getenv("CUDACTX_TEST_CHILD") == "" {
		_ = os.Unsetenv("CUDACTX_SYNC") // a developer's own would override the tests' modes
	}
	os.Exit(m.Run())
}

// machine is a simulator with shorthands.
type machine struct {
	*cudatest.Sim
	t       testing.TB
	devices int
}

func simulate(t testing.TB, spec cudatest.Machine) machine {
	sim := cudatest.New(spec)
	Check(t, sim.Driver().Init())
	return machine{sim, t, len(spec.Devices)}
}

func server(t testing.TB, devices int) machine { return simulate(t, cudatest.Server(devices)) }

func (m machine) tryOpen(options ...cudactx.Option) (*cudactx.Manager, error) {
	return cudactx.Open(m.t.Context(), append(options, cudactx.WithDriver(m.Driver()))...)
}

func (m machine) open(options ...cudactx.Option) *cudactx.Manager {
	m.t.Helper()
	manager := Must(m.tryOpen(options...))(m.t)
	m.t.Cleanup(func() { Check(m.t, manager.Close()) })
	return manager
}

func (m machine) want(what, want string, field func(cudatest.State) string) {
	m.t.Helper()
	var got []string
	for ordinal := range m.devices {
		got = append(got, field(m.State(ordinal)))
	}
	Equal(m.t, what, fmt.Sprint(got), "["+want+"]")
}

// wantFlags takes each device's flags in hex.
func (m machine) wantFlags(want string) {
	m.t.Helper()
	m.want("flags", want, func(s cudatest.State) string { return fmt.Sprintf("%x", s.Flags) })
}

func (m machine) wantRetains(want string) {
	m.t.Helper()
	m.want("retains", want, func(s cudatest.State) string { return fmt.Sprint(s.Retains) })
}

func (m machine) wantActivations(want string) {
	m.t.Helper()
	m.want("activations", want, func(s cudatest.State) string { return fmt.Sprint(s.Activations) })
}

// foreignRetain is another library starting on a device.
func (m machine) foreignRetain(device cuda.Device, word cuda.ContextFlags) {
	Check(m.t, m.Driver().PrimaryCtxSetFlags(device, word))
	Must(m.Driver().PrimaryCtxRetain(device))(m.t)
}

func policy(t testing.TB, text string) flags.Policy { return Must(flags.Parse(text))(t) }

func TestSetSyncMode(t *testing.T) {
	sim := server(t, 3)
	defer sim.Install()()
	t.Setenv("CUDACTX_SYNC", "1=spin")
	Check(t, cudactx.SetSyncMode(flags.Block))
	sim.wantFlags("4 1 4")
	sim.wantActivations("0 0 0")
}

func TestEnvironmentBeatsTheProgramWhereItCovers(t *testing.T) {
	program := []cudactx.Option{cudactx.WithMode(flags.Yield), cudactx.WithOverride("0,1", flags.Spin)}
	for env, want := range map[string]string{"": "1 1 2", "block": "4 4 4", "1=block": "1 4 2", "keep": "0 0 0", "0=keep": "0 1 2"} {
		t.Setenv("CUDACTX_SYNC", env)
		sim := server(t, 3)
		manager := sim.open(program...)
		sim.wantFlags(want)

		alone := server(t, 3)
		alone.open(cudactx.WithPolicy(manager.Policy()), cudactx.WithoutEnvironment())
		alone.wantFlags(want)

		sim.open(append(program, cudactx.WithoutEnvironment())...)
		sim.wantFlags("1 1 2")
	}
}

func TestEnvironmentAlsoBeatsLaterChanges(t *testing.T) {
	t.Setenv("CUDACTX_SYNC", "0=block")
	sim := server(t, 2)
	manager := sim.open()
	gpus := Must(manager.RetainAll(t.Context()))(t)
	Check(t, manager.Apply(policy(t, "spin")))
	for _, gpu := range gpus {
		Check(t, gpu.SetMode(flags.Yield))
	}
	sim.wantFlags("4 2")
	Equal(t, "mode", gpus[0].Mode(), flags.Block)
	s := Must(manager.Status())(t)
	Equal(t, "rules", fmt.Sprintf("%s %v %s %v", s[0].Rule, s[0].FromEnvironment, s[1].Rule, s[1].FromEnvironment), "0=block true 1=yield false")

	Check(t, manager.Apply(policy(t, "auto")))
	sim.wantFlags("4 0")
}

func TestWorkerProcessGetsThePolicy(t *testing.T) {
	InChild(t, func(cmd *exec.Cmd) {
		manager := server(t, 3).open(cudactx.WithMode(flags.Block), cudactx.WithOverride("1", flags.Spin))
		Check(t, Must(manager.Retain(t.Context(), 2))(t).SetMode(flags.Yield))
		cmd.Env = append(cmd.Env, "CUDACTX_SYNC="+manager.Policy().String())
	}, func() {
		sim := server(t, 3)
		sim.open()
		sim.wantFlags("4 1 2")
	})
}

func TestMistakesChangeNothing(t *testing.T) {
	for want, option := range map[string]cudactx.Option{
		`unknown selector "gpu0"`: cudactx.WithOverride("gpu0", flags.Spin),
		"more than a selector":    cudactx.WithOverride("0=spin,1", flags.Spin),
		`1: "Simulated GPU"`:      cudactx.WithOverride("2", flags.Spin),
		"Mode(7) is not a mode":   cudactx.WithMode(7),
		"scheduling bits":         cudactx.WithFlags(0x14),
		"INVALID_VALUE":           cudactx.WithFlags(0x100),
		"not nil":                 cudactx.WithDriver(nil),
	} {
		sim := server(t, 2)
		WantText(t, fmt.Sprint(ErrorOf(sim.tryOpen(cudactx.WithMode(flags.Block), option))), want)
		sim.wantFlags("0 0")
	}

	sim := server(t, 2)
	manager := sim.open(cudactx.WithMode(flags.Block))
	WantText(t, fmt.Sprint(manager.Apply(policy(t, "spin,9=yield"))), "matches no device")
	Equal(t, "policy", manager.Policy().String(), "block")
	for _, ordinal := range []int{-1, 2} {
		WantError(t, ErrorOf(manager.Retain(t.Context(), ordinal)), cuda.ErrorInvalidDevice)
	}
	for _, env := range []string{"blok", "9=spin"} {
		t.Setenv("CUDACTX_SYNC", env)
		WantText(t, fmt.Sprint(ErrorOf(sim.tryOpen(cudactx.WithMode(flags.Spin)))), "CUDACTX_SYNC: ")
	}
	sim.wantFlags("4 4")
}

func TestNoPolicyWritesNothing(t *testing.T) {
	sim := server(t, 2)
	sim.foreignRetain(0, 4)
	sim.Fail("cuDevicePrimaryCtxSetFlags", cudatest.AnyDevice, cuda.ErrorUnknown)
	manager := sim.open()
	gpus := Must(manager.RetainAll(t.Context()))(t)
	Equal(t, "event flags under the other library's block", gpus[0].EventFlags(), cuda.EventBlockingSync)
	Equal(t, "event flags under auto", gpus[1].EventFlags(), 0)
	Check(t, manager.Close())
}

func TestSelectorsFollowTheDevicesNotTheirOrder(t *testing.T) {
	spec := cudatest.MIG(2)
	other := cudatest.Server(4).Devices
	other[3].Integrated = true
	spec.Devices = append([]cudatest.Device{other[3], other[2]}, spec.Devices...)
	sim := simulate(t, spec)
	manager := sim.open(cudactx.WithPolicy(policy(t, "block,integrated=spin,"+spec.Devices[3].UUID[:9]+"=yield")))
	sim.wantFlags("1 4 4 2")
	for selector, want := range map[string]string{"00000000:01:00.0": "[2 3]", "03:00.0": "[1]", other[3].UUID: "[0]", "name:x": "[]"} {
		Equal(t, selector, fmt.Sprint(Must(manager.Find(selector))(t)), want)
	}
}

func TestOldDriver(t *testing.T) {
	sim := simulate(t, cudatest.OldDriver(2))
	sim.foreignRetain(1, 4)
	_, err := sim.tryOpen(cudactx.WithMode(flags.Spin))
	var conflict *cudactx.ModeError
	if !errors.As(err, &conflict) || conflict.Wanted != flags.Spin || conflict.Actual != flags.Block {
		t.Errorf("got %v, want a ModeError with spin and block", err)
	}
	sim.wantFlags("0 4")

	gpus := Must(sim.open(cudactx.WithMode(flags.Adaptive)).RetainAll(t.Context()))(t)
	sim.wantFlags("4 4")
	WantError(t, gpus[0].SetStreamMode(0, flags.Spin), cuda.ErrorNotSupported)
	Check(t, sim.Driver().PrimaryCtxReset(0))
	WantError(t, gpus[0].WaitStream(t.Context(), 0), cudactx.ErrReset)
}

// XLA writes 0 to the flags of a context that does not exist yet.
func TestLibraryThatOverwritesInactiveFlags(t *testing.T) {
	sim := server(t, 2)
	var log bytes.Buffer
	manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	Must(manager.Retain(t.Context(), 0))(t)
	for device := range cuda.Device(2) {
		if _, active, _ := sim.Driver().PrimaryCtxState(device); !active {
			sim.foreignRetain(device, 0)
		}
	}
	s := Must(manager.Status())(t)
	Equal(t, "drifted", fmt.Sprint(s[0].Drifted, s[1].Drifted), "false true")
	WantText(t, log.String(), `mode set" device=0 mode=block`, `context retained" device=0`, "device=1 wanted=block actual=auto")
	Check(t, manager.Reapply())
	sim.wantFlags("4 4")
	sim.wantRetains("1 1")
}

func TestFlagsWipedJustBeforeTheRetainAreSetAgain(t *testing.T) {
	sim := server(t, 1)
	manager := sim.open(cudactx.WithMode(flags.Block))
	sim.Intercept(func(c cudatest.Call) cuda.Result {
		if c.Name == "cuDevicePrimaryCtxRetain" && !sim.State(0).Active {
			Equal(t, "reset", sim.Driver().PrimaryCtxReset(0), nil)
		}
		return 0
	})
	Must(manager.Retain(t.Context(), 0))(t)
	sim.wantFlags("4")
}

func TestForeignContextsKept(t *testing.T) {
	for _, spec := range []cudatest.Machine{cudatest.Server(2), cudatest.OldDriver(2)} {
		sim := simulate(t, spec)
		sim.foreignRetain(0, 1)
		manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithForeignContextsKept(),
			cudactx.WithLimit(cuda.LimitStackSize, 4096), cudactx.WithPeerAccess())
		Must(manager.RetainAll(t.Context()))(t)
		sim.wantFlags("1 4")
		sim.want("limits and peers", "0:0 1:1", func(s cudatest.State) string { return fmt.Sprintf("%d:%d", len(s.Limits), len(s.Peers)) })
		if spec.Version == 0 {
			Check(t, manager.Apply(policy(t, "yield")))
			sim.wantFlags("1 2")
		}
	}
}
