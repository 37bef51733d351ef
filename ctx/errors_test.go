package cudactx_test

// Errors and warnings that must say what to do.

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestNilContextIsAnError(t *testing.T) {
	var none context.Context
	sim := server(t, 2)
	manager := sim.open()
	gpu := Must(manager.Retain(t.Context(), 0))(t)
	pending := sim.pending(gpu, 0)
	for _, err := range []error{
		ErrorOf(cudactx.Open(none, cudactx.WithDriver(sim.Driver()))),
		ErrorOf(manager.Retain(none, 1)), ErrorOf(manager.RetainAll(none)), ErrorOf(manager.RetainSelected(none, "1")),
		manager.Reset(none, 1), manager.Shutdown(none), gpu.WaitStream(none, 0), gpu.WaitEvent(none, sim.event(gpu)), gpu.Synchronize(none),
		pending.Wait(none), ErrorOf(cudactx.WaitAny(none, pending)), cudactx.WaitAll(none, pending),
	} {
		WantText(t, fmt.Sprint(err), "context.Context is nil")
	}
	sim.wantRetains("1 0")
}

func TestLostGPUErrorSaysHowToCarryOn(t *testing.T) {
	sim := server(t, 8)
	defer sim.Install()()
	sim.Fail("", 5, cuda.ErrorUnknown)
	err := cudactx.SetSyncMode(flags.Block)
	WantError(t, err, cuda.ErrDeviceUnavailable)
	WantText(t, err.Error(), "device 5", "WithHealthyDevices", "CUDA_VISIBLE_DEVICES")
	Equal(t, "failed devices", fmt.Sprint(failedDevices(err)), "[5]")
	sim.open(cudactx.WithMode(flags.Block), cudactx.WithHealthyDevices())
	sim.wantFlags("4 4 4 4 4 0 4 4")

	alone := server(t, 1)
	alone.Fail("", 0, cuda.ErrorUnknown)
	WantNoText(t, ErrorOf(alone.tryOpen()).Error(), "carry on") // since no GPU is left
}

func TestMissingDeviceErrorShowsWhichAreVisible(t *testing.T) {
	const shown = `CUDA_VISIBLE_DEVICES is "3"`
	t.Setenv("CUDA_VISIBLE_DEVICES", "3")
	sim := server(t, 1)
	manager := sim.open()
	for _, err := range []error{
		manager.Apply(policy(t, "3=spin")), ErrorOf(manager.Find("3")), ErrorOf(manager.Retain(t.Context(), 3)),
		ErrorOf(sim.tryOpen(cudactx.WithOverride("GPU-ffff", flags.Spin))),
	} {
		WantText(t, fmt.Sprint(err), shown)
	}
	t.Setenv("CUDACTX_SYNC", "3=spin")
	WantText(t, fmt.Sprint(ErrorOf(sim.tryOpen())), "CUDACTX_SYNC", "matches no device", shown)
	t.Setenv("CUDACTX_SYNC", "blok")
	WantNoText(t, fmt.Sprint(ErrorOf(sim.tryOpen())), shown) // since the mode is only misspelt
}

func TestPatternThatMissesByALittleIsLogged(t *testing.T) {
	t.Setenv("CUDACTX_SYNC", "name:Simulated=spin")
	var log bytes.Buffer
	sim := server(t, 1)
	manager := sim.open(cudactx.WithOverride("name:GPU", flags.Spin), cudactx.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	Check(t, manager.Apply(policy(t, "name:mulated=block")))
	WantText(t, strings.ToLower(log.String()), "level=warn", "name:*simulated*", "name:*gpu*", "name:*mulated*")
	sim.wantFlags("0")
}
