// Package testbed is what the tests of several packages share: a driver to run
// on, small C libraries to load, and child processes.
package testbed

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

// GPU returns the machine's real driver, initialized. Without a GPU it skips the
// test, or fails it if CUDACTX_TEST_GPU is set. A broken driver always fails.
func GPU(t testing.TB) *cuda.Driver {
	t.Helper()
	driver, err := cuda.Load()
	if err == nil {
		err = driver.Init()
	}
	for _, absent := range []error{cuda.ErrNoDriver, cuda.ErrNoDevice} {
		if errors.Is(err, absent) && os.Getenv("CUDACTX_TEST_GPU") == "" {
			t.Skipf("needs a GPU: %v", absent)
		}
	}
	Check(t, err)
	return driver
}

// Machines are the names that Driver takes.
var Machines = []string{"simulator", "gpu"}

// Driver returns the initialized driver of one of Machines.
func Driver(t testing.TB, machine string) *cuda.Driver {
	t.Helper()
	if machine == "gpu" {
		return GPU(t)
	}
	driver := cudatest.New(cudatest.Server(1)).Driver()
	Check(t, driver.Init())
	return driver
}

// OnBoth runs a test on the simulator and on the GPU. Device 0 has no context
// and no flags when it starts, and the test must leave no context behind.
func OnBoth(t *testing.T, test func(*testing.T, *cuda.Driver)) {
	t.Helper()
	for _, machine := range Machines {
		t.Run(machine, func(t *testing.T) { onMachine(t, machine, test) })
	}
}

// OnBothWithFakeClock is OnBoth for a test that would mostly sleep. It runs the
// simulator's turn on the fake clock.
func OnBothWithFakeClock(t *testing.T, test func(*testing.T, *cuda.Driver)) {
	t.Helper()
	for _, machine := range Machines {
		t.Run(machine, func(t *testing.T) {
			WithFakeClock(t, machine, func(t *testing.T) { onMachine(t, machine, test) })
		})
	}
}

// WithFakeClock runs a test under testing/synctest, unless the machine is a real GPU.
func WithFakeClock(t *testing.T, machine string, test func(*testing.T)) {
	t.Helper()
	if machine == "gpu" {
		test(t)
	} else {
		synctest.Test(t, test)
	}
}

func onMachine(t *testing.T, machine string, test func(*testing.T, *cuda.Driver)) {
	driver := Driver(t, machine)
	if _, active, err := driver.PrimaryCtxState(0); active || err != nil {
		t.Fatalf("an earlier test left device 0 active: %v", err)
	}
	Check(t, driver.PrimaryCtxSetFlags(0, 0))
	test(t, driver)
}
