package cudactx_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleSetSyncMode() {
	defer cudatest.New(cudatest.Machine{}).Install()() // pretend that there is no GPU

	err := cudactx.SetSyncMode(flags.Block)
	if errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice) {
		fmt.Println("no GPU here: using the CPU")
		return
	}
	must(err) // a broken GPU is no reason to fall back quietly
	// Output: no GPU here: using the CPU
}

func ExampleOpen() {
	sim := cudatest.New(cudatest.Server(2)) // leave out WithDriver to use real GPUs
	manager, err := cudactx.Open(context.Background(), cudactx.WithDriver(sim.Driver()),
		cudactx.WithMode(flags.Adaptive), cudactx.WithOverride("0", flags.Spin))
	must(err)
	statuses, err := manager.Status()
	must(err)
	for _, s := range statuses {
		fmt.Printf("device %d: wanted %s, driver flag %s, active %v\n", s.Ordinal, s.Wanted, s.Actual, s.Active)
	}
	must(manager.Close())
	// Output:
	// device 0: wanted spin, driver flag spin, active false
	// device 1: wanted adaptive, driver flag block, active false
}

func ExampleContext_WaitStream() {
	sim := cudatest.New(cudatest.Server(1))
	manager, err := cudactx.Open(context.Background(), cudactx.WithDriver(sim.Driver()), cudactx.WithMode(flags.Adaptive))
	must(err)
	gpu, err := manager.Retain(context.Background(), 0)
	must(err)

	// Launch inside Do, with any binding, and wait outside it.
	must(gpu.Do(func() error { return sim.Enqueue(0, time.Hour) }))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fmt.Println(gpu.WaitStream(ctx, 0))

	sim.Finish(0)
	fmt.Println(gpu.WaitStream(context.Background(), 0))
	must(manager.Close())
	// Output:
	// context deadline exceeded
	// <nil>
}

func ExampleWithHealthyDevices() {
	sim := cudatest.New(cudatest.Server(3))
	sim.Fail("cuDevicePrimaryCtxRetain", 1, cuda.ErrorDeviceUnavailable)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	manager, err := cudactx.Open(ctx, cudactx.WithDriver(sim.Driver()), cudactx.WithHealthyDevices())
	must(err)
	_, err = manager.RetainAll(ctx)
	must(err)
	statuses, err := manager.Status()
	must(err)
	for _, s := range statuses {
		fmt.Printf("device %d: held %v, unavailable %v\n", s.Ordinal, s.Held, errors.Is(s.Err, cuda.ErrDeviceUnavailable))
	}
	must(manager.Close())
	// Output:
	// device 0: held true, unavailable false
	// device 1: held false, unavailable true
	// device 2: held true, unavailable false
}
