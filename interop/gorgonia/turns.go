package main

import (
	"fmt"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/examples/demo"
	"github.com/cudactx/cudactx/flags"
)

// The modes take turns, so that a GPU or a host whose speed drifts affects both alike.
const (
	rounds     = 6
	turnLength = 200 * time.Millisecond
)

// tally adds up the turns of one mode.
type tally struct {
	steps               int
	seconds, cpuSeconds float64
}

func (t *tally) stepsPerSecond() float64 { return float64(t.steps) / t.seconds }
func (t *tally) cores() float64          { return t.cpuSeconds / t.seconds }

// compareModes launches kernels and waits for each, with gorgonia/cu alone. It prints the
// speed and the CPU of that in the modes spin and adaptive. It needs a current context.
func compareModes(gpu *cudactx.Context, stream cu.Stream) error {
	module, err := cu.LoadData(demo.KernelSource)
	if err != nil {
		return err
	}
	kernel, err := module.Function(demo.KernelName)
	if err != nil {
		return err
	}
	// The shim tells kinds of work apart by their grids, so each length has its own.
	for i, length := range []time.Duration{2 * time.Millisecond, 10 * time.Millisecond} {
		spin, adaptive, err := takeTurns(gpu, func() error {
			if err := kernel.Launch(i+1, 1, 1, 1, 1, 1, 0, stream, []unsafe.Pointer{unsafe.Pointer(&length)}); err != nil {
				return err
			}
			return stream.Synchronize()
		})
		if err != nil {
			return err
		}
		fmt.Printf("gorgonia/cu's own waits for %v: adaptive has %.1f%% of spin's speed, and takes %.0f%% of a core where spin takes %.0f%%\n",
			length, 100*adaptive.stepsPerSecond()/spin.stepsPerSecond(), 100*adaptive.cores(), 100*spin.cores())
	}
	return nil
}

// takeTurns repeats step in each mode in turn. It leaves out a first turn, in which the
// kernel is loaded and the shim learns how long a step takes.
func takeTurns(gpu *cudactx.Context, step func() error) (spin, adaptive tally, err error) {
	err = new(tally).addTurn(gpu, flags.Adaptive, step)
	for round := 0; round < rounds && err == nil; round++ {
		if err = spin.addTurn(gpu, flags.Spin, step); err == nil {
			err = adaptive.addTurn(gpu, flags.Adaptive, step)
		}
	}
	return spin, adaptive, err
}

func (t *tally) addTurn(gpu *cudactx.Context, mode flags.Mode, step func() error) error {
	if err := gpu.SetMode(mode); err != nil {
		return err
	}
	if gpu.Mode() != mode {
		return fmt.Errorf("the environment holds the device to mode %s, so the modes cannot be compared", gpu.Mode())
	}
	start := time.Now()
	cores, err := demo.CoresDuring(func() (err error) {
		for ; err == nil && time.Since(start) < turnLength; t.steps++ {
			err = step()
		}
		return err
	})
	seconds := time.Since(start).Seconds()
	t.seconds += seconds
	t.cpuSeconds += cores * seconds
	return err
}
