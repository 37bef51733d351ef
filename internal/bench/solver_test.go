package bench

// Waits as a solver such as mumax3 makes them: on a goroutine that is locked to its thread, for the null
// stream, many times a step, often when that is idle, and with no hint of how long the work will take.

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/timer"
)

// shimRig loads the shim before the driver starts. That stays, so these benchmarks need a process of their own.
func shimRig(b *testing.B) *Rig {
	b.Helper()
	if err := intercept.Install(); err != nil {
		b.Skip(err)
	}
	return gpuRig(b)
}

// solverStep has runs of kernels of different counts. After each come three small operations,
// with a wait before and after every one, as mumax3 has around its copies.
func solverStep(queue *kernel.Queue, length time.Duration, wait func() error) (err error) {
	do := func(operation func() error) {
		if err == nil {
			err = operation()
		}
	}
	for _, kernels := range []int{62, 9, 27} {
		for range kernels {
			do(func() error { return queue.Busy(length) })
		}
		for range 3 {
			do(wait)
			do(func() error { return queue.Busy(length / 4) })
			do(wait)
		}
	}
	return err
}

// BenchmarkWithShimSolver prints the speed and CPU of the driver's spin, and of WaitStream without and with a deadline.
func BenchmarkWithShimSolver(b *testing.B) {
	const turn, turns = 10 * ms, 60 // short turns, since the host's own pace wanders by more than 1%
	r := shimRig(b)
	limited, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	ways := []struct {
		mode flags.Mode
		wait func() error
	}{
		{flags.Spin, func() error { return r.driver.StreamSynchronize(0) }},
		{flags.Adaptive, func() error { return r.gpu.WaitStream(b.Context(), 0) }},
		{flags.Adaptive, func() error { return r.gpu.WaitStream(limited, 0) }},
	}
	for _, c := range []struct {
		length       time.Duration
		speed, cores float64
	}{{us, 0.985, 1.1}, {10 * us, 0.99, 1.1}, {50 * us, 0.99, 0.45}} {
		b.Run(fmt.Sprint("kernels of ", c.length), func(b *testing.B) {
			queue, results := r.module.On(0), make([]Result, len(ways))
			Check(b, r.gpu.Do(func() error {
				for n := range (1 + turns) * len(ways) {
					i := whoseTurn(n/len(ways), n%len(ways), len(ways))
					Check(b, r.gpu.SetMode(ways[i].mode))
					start, cpu, steps := timer.Now(), ProcessCPU(), 0
					for warmUp := n < len(ways); timer.Now()-start < turn || (warmUp && steps < 12); steps++ {
						Check(b, solverStep(queue, c.length, ways[i].wait))
					}
					if n >= len(ways) {
						results[i].Waits += steps
						results[i].Elapsed += timer.Now() - start
						results[i].CPU += ProcessCPU() - cpu
					}
				}
				return nil
			}))
			speed := func(i int) float64 { return results[i].WaitsPerSecond() / results[0].WaitsPerSecond() }
			cells := []string{fmt.Sprintf("%.0f steps/s, GOMAXPROCS %d", results[0].WaitsPerSecond(), runtime.GOMAXPROCS(0))}
			for i, result := range results {
				cells = append(cells, fmt.Sprintf("%.1f%%, %.0f%%", 100*speed(i), 100*result.Cores()))
			}
			row(b, speed(1), "speed/spin", append(cells, verdict(unless(speed(1) >= c.speed, "speed"), unless(results[1].Cores() <= c.cores, "CPU")))...)
		})
	}
}

// BenchmarkWithShimIdle prints how long a wait for an idle stream takes: the driver's, and WaitStream without and with
// a deadline. From a launch until the next wait for the whole context, the driver is slower to find work finished.
func BenchmarkWithShimIdle(b *testing.B) {
	const waits = 20_000
	r := shimRig(b)
	limited, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	each := func(before, wait func() error) (took time.Duration) {
		Check(b, r.gpu.Do(func() error {
			err := errors.Join(r.module.On(0).Busy(0), before())
			start := timer.Now()
			for i := 0; i < waits && err == nil; i++ {
				err = wait()
			}
			took = timer.Now() - start
			return err
		}))
		return took / waits
	}
	for name, stream := range map[string]cuda.Stream{"null": 0, "non-blocking": r.lanes(b, 1)[0].Stream} {
		for after, before := range map[string]func() error{
			"the context's wait": r.driver.CtxSynchronize,
			"a stream's wait":    func() error { return r.driver.StreamSynchronize(0) },
		} {
			b.Run(name+", after "+after, func(b *testing.B) {
				driver := each(before, func() error { return r.driver.StreamSynchronize(stream) })
				ours := each(before, func() error { return r.gpu.WaitStream(b.Context(), stream) })
				underDeadline := each(before, func() error { return r.gpu.WaitStream(limited, stream) })
				row(b, ratio(ours, driver), "ours/driver", driver.String(), ours.String(), underDeadline.String(), verdict(unless(ours <= 3*driver, "time")))
			})
		}
	}
}
