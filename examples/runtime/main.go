//go:build linux && (amd64 || arm64) && !android && !cudactx_nodriver

// Command runtime shows a C library's waits following cudactx's modes. The library is
// the CUDA runtime, which does its own launching and waiting and knows nothing of cudactx.
// It needs a GPU and libcudart.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"time"

	"github.com/ebitengine/purego"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/examples/demo"
	"github.com/cudactx/cudactx/flags"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	// The mode adaptive loads the shim, which then stays for the other modes. That is best done
	// before the runtime starts, since the runtime keeps the driver's addresses as it finds them.
	manager, err := cudactx.Open(ctx, cudactx.WithMode(flags.Adaptive))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Close()) }()

	step, err := newStep()
	if err != nil {
		return err
	}
	for _, mode := range []flags.Mode{flags.Spin, flags.Block, flags.Adaptive} {
		policy, err := flags.Policy{}.WithDefault(mode)
		if err == nil {
			err = manager.Apply(policy)
		}
		if err != nil {
			return err
		}
		steps := 0
		cores, err := demo.CoresDuring(func() (err error) {
			for start := time.Now(); err == nil && time.Since(start) < time.Second; steps++ {
				err = step()
			}
			return err
		})
		if err != nil {
			return err
		}
		fmt.Printf("%-8s %5d steps a second, at %3.0f%% of a core\n", mode, steps, 100*cores)
	}
	return nil
}

// newStep returns a step that clears 2 GiB and waits for that on a plain event, on
// which the driver spins whatever its flag.
func newStep() (func() error, error) {
	library, err := purego.Dlopen("libcudart.so.13", purego.RTLD_NOW)
	if err != nil {
		if library, err = purego.Dlopen("libcudart.so.12", purego.RTLD_NOW); err != nil {
			return nil, err
		}
	}
	var (
		malloc      func(memory *uintptr, bytes uint64) int32
		memset      func(memory uintptr, value int32, bytes uint64, stream uintptr) int32
		createEvent func(event *uintptr) int32
		record      func(event, stream uintptr) int32
		synchronize func(event uintptr) int32
	)
	purego.RegisterLibFunc(&malloc, library, "cudaMalloc")
	purego.RegisterLibFunc(&memset, library, "cudaMemsetAsync")
	purego.RegisterLibFunc(&createEvent, library, "cudaEventCreate")
	purego.RegisterLibFunc(&record, library, "cudaEventRecord")
	purego.RegisterLibFunc(&synchronize, library, "cudaEventSynchronize")

	const bytes = 2 << 30
	var memory, event uintptr
	runtime.LockOSThread() // the runtime keeps its state by thread
	return func() error {
		return firstError(memset(memory, 0, bytes, 0), record(event, 0), synchronize(event))
	}, firstError(malloc(&memory, bytes), createEvent(&event))
}

func firstError(codes ...int32) error {
	for _, code := range codes {
		if code != 0 {
			return fmt.Errorf("the CUDA runtime gave error %d", code)
		}
	}
	return nil
}
