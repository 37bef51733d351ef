// Workers runs a goroutine for each healthy GPU. Device 0 spins and the others
// wait adaptively, unless -sync or CUDACTX_SYNC says otherwise.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/examples/demo"
	"github.com/cudactx/cudactx/flags"
)

func main() {
	var policy flags.Policy
	flag.Var(&policy, "sync", `more rules, such as "0=block"`)
	flag.Parse()
	if err := run(context.Background(), os.Stdout, policy); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, policy flags.Policy) (err error) {
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	manager, err := demo.Open(starting, out,
		cudactx.WithMode(flags.Adaptive),
		cudactx.WithOverride("0", flags.Spin),
		cudactx.WithPolicy(policy),
		cudactx.WithHealthyDevices())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Close()) }()
	gpus, err := manager.RetainAll(starting)
	if err != nil {
		return err
	}

	errs := make([]error, len(gpus))
	var workers sync.WaitGroup
	for i, gpu := range gpus {
		workers.Go(func() { errs[i] = work(ctx, gpu) })
	}
	workers.Wait()

	for _, gpu := range gpus {
		s := gpu.Stats()
		fmt.Fprintf(out, "device %d, %s: %d waits, %v asleep, %v polling\n",
			gpu.Ordinal(), gpu.Mode(), s.Waits, s.Asleep.Round(time.Millisecond), s.Polling.Round(time.Millisecond))
	}
	statuses, err := manager.Status()
	for _, s := range statuses {
		if s.Err != nil {
			fmt.Fprintln(out, "left out:", s.Err)
		}
	}
	return errors.Join(err, errors.Join(errs...))
}

func work(ctx context.Context, gpu *cudactx.Context) error {
	stream, err := demo.NewStream(gpu)
	if err != nil {
		return err
	}
	for range 100 {
		if err := stream.Launch(2 * time.Millisecond); err != nil {
			return err
		}
		if err := gpu.WaitStream(ctx, stream.Handle()); err != nil {
			return err
		}
	}
	return nil
}
