package intercept_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
)

// A manager loads the shim only for the mode adaptive. With Install, the mode block gets it
// too, and so reaches the waits for plain events, on which the driver's own flag has no effect.
func ExampleInstall() {
	if err := intercept.Install(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		log.Panic(err)
	}

	sim := cudatest.New(cudatest.Server(1)) // leave out WithDriver to use real GPUs
	manager, err := cudactx.Open(context.Background(), cudactx.WithDriver(sim.Driver()), cudactx.WithMode(flags.Block))
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = manager.Close() }()
	statuses, err := manager.Status()
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("mode:", statuses[0].Wanted)
	fmt.Println("shim:", statuses[0].Shim) // "active" on a real GPU
	// Output:
	// mode: block
	// shim: not active: the driver is simulated
}

// A service starts a worker that knows nothing of cudactx, and whose waits then sleep.
func ExampleEnviron() {
	policy, err := flags.Parse("adaptive")
	if err != nil {
		log.Panic(err)
	}
	worker := exec.CommandContext(context.Background(), "python3", "train.py")
	if worker.Env, err = intercept.Environ(policy); err != nil {
		log.Println("the worker will run without the shim:", err)
	}
	if err := worker.Run(); err != nil {
		log.Panic(err)
	}
}
