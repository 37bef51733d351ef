package cudatest_test

// This file is the manual's example of a test on a fake clock. It uses the public API alone,
// so that it can be copied.

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

// serve is the code under test. It launches a graph, and gives it two seconds.
func serve(ctx context.Context, driver *cuda.Driver, gpu *cudactx.Context, graph uintptr, stream cuda.Stream) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	launch, err := driver.Func("cuGraphLaunch")
	if err == nil {
		err = gpu.Do(func() error { return launch.Call(graph, uintptr(stream)) })
	}
	if err != nil {
		return err
	}
	return gpu.WaitStream(ctx, stream)
}

// The stub stands for the driver's cuGraphLaunch, so serve has no branch for the simulator.
func TestRequestDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := cudatest.New(cudatest.Server(1))
		sim.Stub("cuGraphLaunch", func(args []uintptr) cuda.Result {
			if sim.Enqueue(cuda.Stream(args[1]), time.Hour) != nil {
				return cuda.ErrorInvalidHandle
			}
			return 0
		})
		manager, err := cudactx.Open(t.Context(), cudactx.WithDriver(sim.Driver()))
		if err != nil {
			t.Fatal(err)
		}
		defer func() {
			if err := manager.Close(); err != nil {
				t.Error(err)
			}
		}()
		defer sim.Finish(0)
		gpu, err := manager.Retain(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}

		start := time.Now()
		err = serve(t.Context(), manager.Driver(), gpu, 1, cuda.StreamLegacy)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 2*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
