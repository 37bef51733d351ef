package main

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
)

func TestWorkers(t *testing.T) {
	t.Setenv("CUDACTX_SYNC", "")
	sim := cudatest.New(cudatest.Server(4))
	defer sim.Install()()
	sim.Fail("cuDevicePrimaryCtxRetain", 3, cuda.ErrorDeviceUnavailable)
	policy, err := flags.Parse("2=block")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), &out, policy); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"device 0, spin: 100 waits", "device 1, adaptive: 100 waits", "device 2, block", "left out: cudactx: device 3"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
