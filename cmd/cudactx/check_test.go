package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestCheck(t *testing.T) {
	Eventually(t, "block at under half the CPU of yield", func() bool { // a busy machine can spoil either figure
		r := executeJSON(t, exitOK, "check --simulate 3 --sync block,1=yield --device 0-1")
		if len(r.Devices) != 2 || r.Devices[0].DriverMode != flags.Block || r.Devices[1].DriverMode != flags.Yield {
			t.Fatalf("devices: %+v", r.Devices)
		}
		WantText(t, fmt.Sprint(r.Warnings), "yield saves no CPU")
		return 2*r.Devices[0].Check.DriverWaitCPU < r.Devices[1].Check.DriverWaitCPU
	})
}

func TestCheckFailsOnAnyDevice(t *testing.T) {
	for kind, damage := range map[errorKind]func(*cudatest.Sim){
		kindUnavailable: func(sim *cudatest.Sim) { sim.Fail("cuDevicePrimaryCtxRetain", 1, cuda.ErrorDeviceUnavailable) },
		kindRestart:     func(sim *cudatest.Sim) { sim.Fail("cuStreamSynchronize", 1, cuda.ErrorIllegalAddress) },
		kindTimeout:     func(sim *cudatest.Sim) { t.Cleanup(sim.Stall("cuStreamSynchronize", 1)) },
		kindFailed: func(sim *cudatest.Sim) { // another library changes the mode
			sim.Intercept(func(c cudatest.Call) cuda.Result {
				if c == (cudatest.Call{Name: "cuLaunchKernel", Ordinal: 1}) {
					_ = sim.Driver().PrimaryCtxSetFlags(1, 1)
				}
				return 0
			})
		},
	} {
		Eventually(t, "a failure of device 1 alone: "+string(kind), func() bool { // on a busy machine, any step can time out
			damage(install(t, cudatest.Server(2)))
			r := executeJSON(t, exitFailed, "check --sync block --timeout 1500ms")
			return r.Error.Kind == kind && len(r.Devices) == 2 && r.Devices[0].Error == nil && r.Devices[0].Check != nil && r.Devices[1].Error != nil
		})
	}
}

func TestCheckTellsAHardwareFault(t *testing.T) {
	for code, want := range map[cuda.Result]string{214: "device_unavailable true", 226: "restart_needed true", 700: "restart_needed false"} {
		install(t, cudatest.Server(1)).Fail("cuStreamSynchronize", 0, code)
		failure := executeJSON(t, exitFailed, "check").Error
		Equal(t, code.Error(), fmt.Sprint(failure.Kind, " ", failure.HardwareFault), want)
	}
}

func TestCheckTriesDevicesAtOnce(t *testing.T) {
	const devices = 80
	var loading sync.WaitGroup
	loading.Add(devices)
	var launches atomic.Int32
	install(t, cudatest.Server(devices)).Intercept(func(c cudatest.Call) cuda.Result {
		switch c.Name {
		case "cuModuleLoadData": // none goes on until all have come
			loading.Done()
			loading.Wait()
		case "cuLaunchKernel":
			launches.Add(1)
		}
		return 0
	})
	r := executeJSON(t, exitOK, "check --sync block")
	Equal(t, "kernels: two on each device, and two to measure", launches.Load(), 2*devices+2)
	for _, d := range r.Devices {
		if d.Check == nil {
			t.Errorf("no figures in %+v", d)
		}
	}
}

func TestCheckWithNoTimeToMeasureStillPasses(t *testing.T) {
	defer func(usual time.Duration) { checkKernel = usual }(checkKernel)
	checkKernel = time.Hour
	r := executeJSON(t, exitOK, "check --simulate 1 --sync block")
	Equal(t, "figures", r.Devices[0].Check, nil)
	WantText(t, fmt.Sprint(r.Warnings), "not measured")
}

func TestSharedFailureIsToldOnce(t *testing.T) {
	sim := install(t, cudatest.Server(8))
	for _, ordinal := range []int{0, 1, 2, 3, 6} {
		sim.Fail("cuDevicePrimaryCtxRetain", ordinal, cuda.ErrorOutOfMemory)
	}
	sim.Fail("cuDevicePrimaryCtxRetain", 5, cuda.ErrorDeviceUnavailable)
	_, stderr := execute(t, exitFailed, "check --sync block")
	WantText(t, stderr, "cudactx: devices 0-3,6: cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY", "\ncudactx: device 5: ")
	Equal(t, "lines", strings.Count(stderr, "\n"), 2)
}

func TestInterruptedCheckBlamesNobody(t *testing.T) {
	for _, call := range []string{"cuInit", "cuDevicePrimaryCtxRetain", "cuLaunchKernel"} {
		ctx, press := context.WithCancel(t.Context())
		sim := install(t, cudatest.Server(8))
		sim.Intercept(func(c cudatest.Call) cuda.Result {
			if c.Name == call {
				press()
			}
			return 0
		})
		var stderr bytes.Buffer
		Equal(t, "exit code", run(ctx, world{io.Discard, &stderr, false, fstest.MapFS{}}, []string{"check"}), exitInterrupted)
		Equal(t, "errors in "+call, stderr.String(), "cudactx: interrupted\n")
		press()
	}
}
