package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

func TestWithoutAGPU(t *testing.T) {
	t.Setenv("CUDACTX_SYNC", "")
	defer cudatest.New(cudatest.Machine{}).Install()()
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"SIMULATED", `device 1, "Simulated GPU": mode adaptive (driver flag: block)`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

func TestABrokenDriverIsNotHidden(t *testing.T) {
	sim := cudatest.New(cudatest.Server(1))
	defer sim.Install()()
	sim.Fail("cuInit", cudatest.AnyDevice, cuda.ErrorUnknown)
	if err := run(t.Context(), new(strings.Builder)); !errors.Is(err, cuda.ErrDriverBroken) {
		t.Errorf("got %v, want a broken driver", err)
	}
}
