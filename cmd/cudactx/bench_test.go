package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// interrupter is a terminal on which someone presses Ctrl-C at the second workload.
type interrupter struct{ press func() }

func (i interrupter) Write(text []byte) (int, error) {
	if bytes.Contains(text, []byte("[2/2]")) {
		i.press()
	}
	return len(text), nil
}

func TestInterruptedBenchPrintsWhatItHas(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var out bytes.Buffer
	args := strings.Fields("bench --simulate 1 --durations 100us,7s --time 1ms --streams 2")
	Equal(t, "exit code", run(ctx, world{&out, interrupter{cancel}, true, nil}, args), exitInterrupted)
	WantText(t, out.String(), "2 streams", "100us   cudactx-adaptive", "Use mode")
}

func TestPipeline(t *testing.T) {
	const line = "bench --pipeline --durations 90us --time 1ms --ways driver-block,cudactx-adaptive"
	stdout, _ := execute(t, exitOK, line+" --simulate 1 --streams 9")
	WantText(t, stdout, "9 streams of copies and kernels", "9 streams share 8 hardware queues", "CUDA_DEVICE_MAX_CONNECTIONS=32", "Use mode")

	sim := simulator(1)
	t.Cleanup(sim.Install())
	var mu sync.Mutex
	var calls strings.Builder
	sim.Intercept(func(c cudatest.Call) cuda.Result {
		mu.Lock()
		defer mu.Unlock()
		calls.WriteString(map[string]string{"cuMemcpyHtoDAsync": "<", "cuLaunchKernel": "k", "cuMemcpyDtoHAsync": ">"}[c.Name])
		return 0
	})
	r := executeJSON(t, exitOK, line)
	Equal(t, "results", fmt.Sprint(len(r.Results), r.Results[0].Pipeline, len(r.Warnings)), "2 true 0")
	jobs := strings.Count(calls.String(), "<kkk>")
	Equal(t, "calls", calls.String(), strings.Repeat("<kkk>", max(jobs, r.Results[0].Waits+r.Results[1].Waits)))
}

func TestAFlagsValueIsNoKindOfBench(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{"bench", "bench waits"} {
		stdout, _ := execute(t, exitOK, line+" --pipeline --svg job --simulate 1 --durations 50us --time 1ms --ways driver-spin")
		WantText(t, stdout, "driver-spin")
		Check(t, os.Remove("job"))
	}
}
