package cudatest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

// One of eight GPUs is taken. RetainAll fails, and leaves none of the others retained.
func ExampleSim_Fail() {
	ctx := context.Background()
	sim := cudatest.New(cudatest.Server(8))
	sim.Fail("cuDevicePrimaryCtxRetain", 3, cuda.ErrorDeviceUnavailable)
	manager, err := cudactx.Open(ctx, cudactx.WithDriver(sim.Driver()))
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = manager.Close() }()

	_, err = manager.RetainAll(ctx)
	fmt.Println("unavailable:", errors.Is(err, cuda.ErrDeviceUnavailable))
	fmt.Println("retains on device 0:", sim.State(0).Retains)
	// Output:
	// unavailable: true
	// retains on device 0: 0
}

// An hour of work outlasts a deadline, and then ends when the test says so.
func ExampleSim_Enqueue() {
	ctx := context.Background()
	sim := cudatest.New(cudatest.Server(1))
	manager, err := cudactx.Open(ctx, cudactx.WithDriver(sim.Driver()))
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = manager.Close() }()
	gpu, err := manager.Retain(ctx, 0)
	if err != nil {
		log.Panic(err)
	}
	if err := gpu.Do(func() error { return sim.Enqueue(0, time.Hour) }); err != nil {
		log.Panic(err)
	}

	impatient, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	fmt.Println("timed out:", errors.Is(gpu.WaitStream(impatient, 0), context.DeadlineExceeded))
	sim.Finish(0)
	fmt.Println("after Finish:", gpu.WaitStream(ctx, 0))
	// Output:
	// timed out: true
	// after Finish: <nil>
}

// A stub stands in for a driver function that the code under test calls through Driver.Func.
func ExampleSim_Stub() {
	sim := cudatest.New(cudatest.Server(1))
	sim.Stub("cuMemsetD8_v2", func(args []uintptr) cuda.Result {
		fmt.Printf("setting %d bytes to %d\n", args[2], args[1])
		return 0
	})

	driver := sim.Driver()
	if err := driver.Init(); err != nil {
		log.Panic(err)
	}
	memset, err := driver.Func("cuMemsetD8_v2")
	if err != nil {
		log.Panic(err)
	}
	const address, value, bytes = 0x1000, 7, 64
	fmt.Println(memset.Call(address, value, bytes))
	// Output:
	// setting 64 bytes to 7
	// <nil>
}
