// Package demo is what the examples share, and what a real program replaces with
// its own: a fallback for machines without a GPU, and some work to wait for.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/internal/bench/kernel"
)

// Open is cudactx.Open, but uses two simulated GPUs on a machine that has none. A
// broken driver stays an error.
func Open(ctx context.Context, out io.Writer, options ...cudactx.Option) (*cudactx.Manager, error) {
	manager, err := cudactx.Open(ctx, options...)
	if !errors.Is(err, cuda.ErrNoDriver) && !errors.Is(err, cuda.ErrNoDevice) {
		return manager, err
	}
	fmt.Fprintln(out, "SIMULATED: this machine has no NVIDIA GPU, so no figure here is a GPU's.")
	return cudactx.Open(ctx, append(options, cudactx.WithDriver(cudatest.New(cudatest.Server(2)).Driver()))...)
}

// Stream runs kernels of a given length, for one goroutine at a time. It lives
// as long as its context.
type Stream struct {
	gpu   *cudactx.Context
	queue *kernel.Queue
}

// NewStream loads the kernel and creates a stream.
func NewStream(manager *cudactx.Manager, gpu *cudactx.Context) (*Stream, error) {
	s := &Stream{gpu: gpu}
	return s, gpu.Do(func() error {
		module, err := kernel.Load(manager.Driver())
		if err == nil {
			s.queue, err = module.NewQueue()
		}
		return err
	})
}

// Handle returns the raw stream.
func (s *Stream) Handle() cuda.Stream { return s.queue.Stream }

// Launch queues a kernel.
func (s *Stream) Launch(length time.Duration) error {
	return s.gpu.Do(func() error { return s.queue.Busy(length) })
}
