package main

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestWorkers(t *testing.T) {
	t.Setenv("CUDACTX_SYNC", "")
	sim := cudatest.New(cudatest.Server(4))
	defer sim.Install()()
	sim.Fail("cuDevicePrimaryCtxRetain", 3, cuda.ErrorDeviceUnavailable)
	var out strings.Builder
	Check(t, run(t.Context(), &out, Must(flags.Parse("2=block"))(t)))
	WantText(t, out.String(), "device 0, spin: 100 waits", "device 1, adaptive: 100 waits", "device 2, block", "left out: cudactx: device 3")
}
