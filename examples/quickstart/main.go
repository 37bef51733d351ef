// Quickstart applies a sync mode, retains every GPU, and shows the CPU used while
// waiting for a kernel on each. Try it with CUDACTX_SYNC=spin too.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/examples/demo"
	"github.com/cudactx/cudactx/flags"
)

const kernelLength = 200 * time.Millisecond

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	manager, err := demo.Open(ctx, out, cudactx.WithMode(flags.Adaptive))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Close()) }()

	gpus, err := manager.RetainAll(ctx)
	if err != nil {
		return err
	}
	statuses, err := manager.Status()
	if err != nil {
		return err
	}
	for _, gpu := range gpus {
		stream, err := demo.NewStream(gpu)
		if err != nil {
			return err
		}
		if err := stream.Launch(kernelLength); err != nil {
			return err
		}
		cores, err := demo.CoresDuring(func() error { return gpu.WaitStream(ctx, stream.Handle()) })
		if err != nil {
			return err
		}
		s := statuses[gpu.Ordinal()]
		fmt.Fprintf(out, "device %d, %q: mode %s (driver flag: %s), %.1f%% of a core while waiting %v\n",
			s.Ordinal, s.Name, s.Wanted, s.Actual, 100*cores, kernelLength)
	}
	return nil
}
