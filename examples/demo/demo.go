// Package demo is what the examples share, and what a real program replaces with
// its own: a fallback for machines without a GPU, some work to wait for, and a way to
// measure the CPU. A copy of an example can import it, or take a copy of it along.
// It is no part of the library's API, and may change in any release.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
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
