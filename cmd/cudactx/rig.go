package main

import (
	"context"
	"strings"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/kernel"
)

// rig is a context with the measuring kernel loaded. The kernel goes when the
// context does.
type rig struct {
	gpu    *cudactx.Context
	driver *cuda.Driver
	module *kernel.Module
}

func newRig(manager *cudactx.Manager, gpu *cudactx.Context) (*rig, error) {
	r := &rig{gpu: gpu, driver: manager.Driver()}
	return r, gpu.Do(func() (err error) {
		r.module, err = kernel.Load(r.driver)
		return err
	})
}

func (r *rig) newLane() (bench.Lane, error) {
	var queue *kernel.Queue
	if err := r.gpu.Do(func() (err error) {
		queue, err = r.module.NewQueue()
		return err
	}); err != nil {
		return bench.Lane{}, err
	}
	return bench.Lane{
		Stream: queue.Stream,
		Launch: func(length time.Duration) error { return r.gpu.Do(func() error { return queue.Busy(length) }) },
		Close:  func() error { return r.gpu.Do(func() error { return r.driver.StreamDestroy(queue.Stream) }) },
	}, nil
}

func (r *rig) driverWait(_ context.Context, stream cuda.Stream) error {
	return r.gpu.Do(func() error { return r.driver.StreamSynchronize(stream) })
}

// way is a mode, and who does the waiting.
type way struct {
	inDriver bool
	mode     flags.Mode
}

// allWays leaves out those that would repeat another: the driver waits alike
// under block and adaptive, and cudactx does under auto and adaptive.
var allWays = []way{
	{true, flags.Auto}, {true, flags.Spin}, {true, flags.Yield}, {true, flags.Block},
	{false, flags.Spin}, {false, flags.Yield}, {false, flags.Block}, {false, flags.Adaptive},
}

func (w way) String() string {
	if w.inDriver {
		return "driver-" + w.mode.String()
	}
	return "cudactx-" + w.mode.String()
}

func wayNamed(name string) (way, bool) {
	for _, w := range allWays {
		if strings.EqualFold(w.String(), name) {
			return w, true
		}
	}
	return way{}, false
}

func (r *rig) benchWays(ways []way) (all []bench.Way) {
	for _, w := range ways {
		wait := r.gpu.WaitStream
		if w.inDriver {
			wait = r.driverWait
		}
		all = append(all, bench.Way{Name: w.String(), Prepare: func() error { return r.gpu.SetMode(w.mode) }, Wait: wait})
	}
	return all
}
