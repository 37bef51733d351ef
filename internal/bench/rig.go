package bench

import (
	"context"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/bench/kernel"
)

// Rig is a context with the measuring kernel loaded. The kernel goes when the
// context does.
type Rig struct {
	gpu    *cudactx.Context
	driver *cuda.Driver
	module *kernel.Module
}

// NewRig loads the kernel.
func NewRig(manager *cudactx.Manager, gpu *cudactx.Context) (*Rig, error) {
	r := &Rig{gpu: gpu, driver: manager.Driver()}
	return r, gpu.Do(func() (err error) {
		r.module, err = kernel.Load(r.driver)
		return err
	})
}

// NewLane returns a new stream for single kernels.
func (r *Rig) NewLane() (Lane, error) {
	var queue *kernel.Queue
	if err := r.gpu.Do(func() (err error) {
		queue, err = r.module.NewQueue()
		return err
	}); err != nil {
		return Lane{}, err
	}
	return Lane{
		Stream: queue.Stream,
		Launch: func(length time.Duration) error { return r.gpu.Do(func() error { return queue.Busy(length) }) },
		Close:  func() error { return r.gpu.Do(func() error { return r.driver.StreamDestroy(queue.Stream) }) },
	}, nil
}

// DriverWait is cuStreamSynchronize.
func (r *Rig) DriverWait(_ context.Context, stream cuda.Stream) error {
	return r.gpu.Do(func() error { return r.driver.StreamSynchronize(stream) })
}

// NewPipelineLane returns a new stream on which each launch is a copy to the GPU,
// three kernels that share the length, and a copy back.
func (r *Rig) NewPipelineLane() (Lane, error) {
	var pipeline *kernel.Pipeline
	if err := r.gpu.Do(func() (err error) {
		pipeline, err = r.module.NewPipeline()
		return err
	}); err != nil {
		return Lane{}, err
	}
	return Lane{
		Stream: pipeline.Stream(),
		Launch: func(length time.Duration) error { return r.gpu.Do(func() error { return pipeline.Run(length) }) },
		Close:  func() error { return r.gpu.Do(pipeline.Close) },
	}, nil
}
