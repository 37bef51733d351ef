// Matmul compares ways of waiting on real work: cuBLAS matrix products, with a
// wait after each. gorgonia/cu is the Go peer. It prints a Markdown table.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"runtime"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
)

var service = flag.Bool("service", false, "put the products behind an HTTP handler")

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	options := []cudactx.Option{cudactx.WithoutEnvironment(), cudactx.WithMode(flags.Adaptive)}
	if !*service { // or the driver's block would be the shim's
		options = append(options, cudactx.WithoutShim())
	}
	manager, err := cudactx.Open(ctx, options...)
	if err != nil {
		return err
	}
	gpu, err := manager.Retain(ctx, 0)
	if err != nil {
		return err
	}
	if *service {
		return compareInService(ctx, manager, gpu)
	}
	peer, err := startGorgonia()
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(peer) // its finalizer would destroy the primary context

	streams := map[cuda.Stream]cu.Stream{}
	inDriver := func(_ context.Context, s cuda.Stream) error { return manager.Driver().StreamSynchronize(s) }
	inGorgonia := func(_ context.Context, s cuda.Stream) error { return peer.Do(streams[s].Synchronize) }
	way := func(who string, mode flags.Mode, wait func(context.Context, cuda.Stream) error) bench.Way {
		return bench.Way{Name: who + ", " + mode.String(), Prepare: func() error { return gpu.SetMode(mode) },
			Wait: func(ctx context.Context, job bench.Job) error { return wait(ctx, job.Stream) }}
	}
	ways := []bench.Way{
		way("driver", flags.Spin, inDriver), way("driver", flags.Block, inDriver),
		way("gorgonia/cu", flags.Spin, inGorgonia), way("gorgonia/cu", flags.Block, inGorgonia),
		way("cudactx", flags.Block, gpu.WaitStream), way("cudactx", flags.Adaptive, gpu.WaitStream),
	}
	anyLength, err := bench.ParseWorkload("1ns") // a product takes what it takes
	if err != nil {
		return err
	}

	rows, header := make([]string, len(ways)), "| Way |"
	for _, size := range []int{2048, 4096, 8192} {
		newLane := func() (lane bench.Lane, err error) {
			err = gpu.Do(func() error {
				p, err := newProduct(size)
				if err != nil {
					return err
				}
				lane.Stream = cuda.Stream(unsafe.Pointer(p.stream.C()))
				lane.Launch = func(time.Duration) error { return gpu.Do(p.launch) }
				lane.Close = func() error { return gpu.Do(func() error { return errors.Join(p.verify(), p.free()) }) }
				streams[lane.Stream] = p.stream
				return nil
			})
			return lane, err
		}
		results, err := bench.Experiment{Workload: anyLength, Streams: 1, Time: time.Second, NewLane: newLane}.Run(ctx, ways)
		if err != nil {
			return err
		}
		header += fmt.Sprintf(" %d × %[1]d |", size)
		for i, r := range results {
			rows[i] += fmt.Sprintf(" %.1f, %.6f |", r.WaitsPerSecond(), r.CPU.Seconds()/float64(r.Waits))
		}
	}
	fmt.Println("Steps per second, and CPU seconds per step\n\n" + header + "\n|---|---|---|---|")
	for i, row := range rows {
		fmt.Printf("| %s |%s\n", ways[i].Name, row)
	}
	return nil
}

// startGorgonia starts the worker thread through which gorgonia/cu makes its calls.
func startGorgonia() (*cu.Ctx, error) {
	primary, err := cu.Device(0).RetainPrimaryCtx()
	if err != nil {
		return nil, err
	}
	peer, started := cu.CtxFromCUContext(0, primary, 0), make(chan error)
	go func() { _ = peer.Run(started) }() // it reports through started
	return peer, <-started
}
