package cudactx_test

// What only a real GPU can show: the driver's use of the CPU and of GPU memory.

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

// wantCPU checks whether a wait for a 200 ms kernel spins or sleeps.
func wantCPU(r *fixture.Device, what string, like flags.Mode, queue *kernel.Queue, wait func() error) {
	r.T.Helper()
	r.Launch(queue, 200*time.Millisecond)
	cores := Must(bench.CoresDuring(func() error { return r.Do(wait) }))(r.T)
	r.T.Logf("%s: %.1f%% of a core", what, 100*cores)
	if (like == flags.Block && cores > 0.2) || (like != flags.Block && cores < 0.9) {
		r.T.Errorf("that is not how %s waits", like)
	}
}

func wantDriverCPU(r *fixture.Device, what string, like flags.Mode, queue *kernel.Queue) {
	r.T.Helper()
	wantCPU(r, what, like, queue, func() error { return r.Driver.StreamSynchronize(queue.Stream) })
}

func TestModeGovernsTheDriversWait(t *testing.T) {
	for first, second := range map[flags.Mode]flags.Mode{flags.Spin: flags.Block, flags.Block: flags.Spin} {
		r := fixture.New(t, GPU(t), first)
		queue := r.Queue()
		wantDriverCPU(r, first.String()+", set before the context existed", first, queue)
		Check(t, r.SetMode(second))
		wantDriverCPU(r, second.String()+", set on the active context", second, queue)
		Check(t, r.SetStreamMode(queue.Stream, first))
		wantDriverCPU(r, first.String()+", set on the stream", first, queue)
		Check(t, r.Manager.Close())
	}
}

// With the shim, which earlier tests load, a plain event would sleep too.
func TestEventWaits(t *testing.T) {
	GPU(t)
	InChild(t, nil, func() { testEventWaits(t) })
}

func testEventWaits(t *testing.T) {
	r := fixture.New(t, GPU(t), flags.Block)
	queue, plain := r.Queue(), r.Event()
	matching := fixture.Inside(r, func() (cuda.Event, error) { return r.Driver.EventCreate(r.EventFlags()) })
	recordAnd := func(event cuda.Event, wait func(cuda.Event) error) func() error {
		return func() error {
			Check(t, r.Driver.EventRecord(event, queue.Stream))
			return wait(event)
		}
	}
	wantCPU(r, "the driver on a plain event", flags.Spin, queue, recordAnd(plain, r.Driver.EventSynchronize))
	wantCPU(r, "the driver on an event with EventFlags", flags.Block, queue, recordAnd(matching, r.Driver.EventSynchronize))
	wantCPU(r, "WaitEvent on a plain event", flags.Block, queue,
		recordAnd(plain, func(event cuda.Event) error { return r.WaitEvent(t.Context(), event) }))
}

func TestOpenAndStatusUseNoGPUMemory(t *testing.T) {
	driver := GPU(t)
	if os.Getenv("CUDACTX_TEST_GPU") == "" {
		t.Skip("needs the GPU to itself; set CUDACTX_TEST_GPU=1 and use -p 1")
	}
	used := func() string {
		output, err := exec.CommandContext(t.Context(), "nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader").Output()
		if err != nil {
			t.Skipf("needs nvidia-smi: %v", err)
		}
		return strings.TrimSpace(string(output))
	}
	before := used()
	manager := fixture.Open(t, driver, cudactx.WithMode(flags.Block))
	fixture.Status(t, manager)
	opened := used()
	Must(manager.Retain(t.Context(), 0))(t)
	retained := used()
	t.Logf("%s in use after cuInit, %s after Open and Status, %s after Retain", before, opened, retained)
	if opened != before || retained == before {
		t.Errorf("only Retain should take memory, but the use went from %s to %s and %s", before, opened, retained)
	}
}
