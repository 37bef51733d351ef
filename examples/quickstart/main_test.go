package main

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestWithoutAGPU(t *testing.T) {
	t.Setenv("CUDACTX_SYNC", "")
	defer cudatest.New(cudatest.Machine{}).Install()()
	var out strings.Builder
	Check(t, run(t.Context(), &out))
	WantText(t, out.String(), "SIMULATED", `device 1, "Simulated GPU": mode adaptive (driver flag: block)`)
}

func TestABrokenDriverIsNotHidden(t *testing.T) {
	sim := cudatest.New(cudatest.Server(1))
	defer sim.Install()()
	sim.Fail("cuInit", cudatest.AnyDevice, cuda.ErrorUnknown)
	WantError(t, run(t.Context(), new(strings.Builder)), cuda.ErrDriverBroken)
}
