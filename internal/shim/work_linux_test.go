//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// Peer copies, batches of copies and host functions, which the shim notes as work.

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestNativeWorkThatIsNoKernel(t *testing.T) {

	r := run{program: shimtest.BuildProgram(t, "work_scenarios.c"), driver: shimtest.BuildDriver(t), dir: testDir(t)}.with(flags.Adaptive)
	r.each(t, "resolver", "peer_copies", "batches", "batch_of_short_waits", "host_functions")
}

func TestWorkThatIsNoKernelOnTheGPU(t *testing.T) {
	for _, streams := range []string{"legacy", "per-thread"} {
		stderr := sameUnderTheShim(t, buildCUDA(t, "--default-stream="+streams, "testdata/work.cu", "-lcuda"))
		WantText(t, stderr, "host function slept", "callback slept")
		Equal(t, "waits that spun in "+stderr, strings.Count(stderr, "spun"), 0)
	}
}
