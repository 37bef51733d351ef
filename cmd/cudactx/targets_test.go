package main

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// contest is one trial's results: the driver's two ways, and ours.
type contest struct{ spin, block, ourBlock, adaptive resultReport }

// target says whether a contest meets it.
type target struct {
	text string
	met  func(contest) bool
}

func closesGap(percent float64) target {
	return target{fmt.Sprintf("closes %g%% of the gap", percent), func(c contest) bool {
		return c.block.MedianLate-c.adaptive.MedianLate >= percent/100*(c.block.MedianLate-c.spin.MedianLate)
	}}
}

func cpuWithin(factor, points float64) target {
	return target{"CPU", func(c contest) bool { return c.adaptive.CPU <= max(factor*c.block.CPU, c.block.CPU+points) }}
}

func p99Within(factor float64) target {
	return target{"p99", func(c contest) bool { return c.adaptive.P99Late <= factor*c.block.P99Late }}
}

var (
	nearSpin    = target{"median", func(c contest) bool { return c.adaptive.MedianLate <= c.spin.MedianLate+3 }}
	spinCPU     = target{"CPU", func(c contest) bool { return c.adaptive.CPU <= c.spin.CPU }}
	blockMedian = target{"median", func(c contest) bool { return c.adaptive.MedianLate <= c.block.MedianLate }}
	throughput  = target{"throughput", func(c contest) bool { return c.adaptive.WaitsPerSecond >= 0.85*32_000 }}
	oneCore     = target{"CPU", func(c contest) bool { return c.adaptive.CPU <= 100 }}
	otherWork   = target{"other work", func(c contest) bool { return c.adaptive.OtherWork >= 0.95*c.block.OtherWork }}
	modeBlock   = []target{
		{"mode block's median", func(c contest) bool { return c.ourBlock.MedianLate <= 1.2*c.block.MedianLate }},
		{"mode block's CPU", func(c contest) bool { return c.ourBlock.CPU <= max(1.1*c.block.CPU, c.block.CPU+1) }},
	}
)

func gpuRig(b *testing.B) *rig {
	b.Helper()
	manager := Must(cudactx.Open(b.Context(), cudactx.WithDriver(GPU(b)), cudactx.WithoutEnvironment()))(b)
	b.Cleanup(func() { Check(b, manager.Close()) })
	return Must(newRig(manager, Must(manager.Retain(b.Context(), 0))(b)))(b)
}

func measure(b *testing.B, trial bench.Trial, ways []bench.Way) (results []resultReport) {
	b.Helper()
	for _, result := range Must(trial.Run(b.Context(), ways))(b) {
		results = append(results, describeResult(trial, result))
	}
	return results
}

// BenchmarkTargets prints the rows of the table in docs/performance.md. Every
// target is relative to the driver in the same run. Use -benchtime 1x.
func BenchmarkTargets(b *testing.B) {
	r := gpuRig(b)
	ways := r.benchWays([]way{{true, flags.Spin}, {true, flags.Block}, {false, flags.Block}, {false, flags.Adaptive}})

	steady := append([]target{closesGap(90), p99Within(1), cpuWithin(1.25, 1)}, modeBlock...)
	varying := []target{closesGap(70), cpuWithin(1.5, 0)}
	for _, row := range []struct {
		name, workload string
		trial          bench.Trial
		targets        []target
	}{
		{"5µs", "5us", bench.Trial{}, append([]target{nearSpin, spinCPU}, modeBlock...)},
		{"50µs", "50us", bench.Trial{}, append([]target{nearSpin, spinCPU}, modeBlock...)},
		{"200µs", "200us", bench.Trial{}, append([]target{closesGap(90), cpuWithin(1.5, 0)}, modeBlock...)},
		{"1ms", "1ms", bench.Trial{}, steady},
		{"10ms", "10ms", bench.Trial{Time: 2 * time.Second}, steady},
		{"100ms", "100ms", bench.Trial{Time: 3 * time.Second}, steady},
		{"jitter", "1.8ms-2.2ms", bench.Trial{}, varying},
		{"cycle", "300us/5ms/1ms", bench.Trial{}, varying},
		{"random", "100us-4ms", bench.Trial{}, []target{blockMedian, p99Within(1.5), cpuWithin(1.5, 0)}},
		{"streams", "2ms", bench.Trial{Streams: 64}, []target{throughput, oneCore}},
		{"busy", "1ms", bench.Trial{Busy: true, Time: 3 * time.Second}, []target{blockMedian, p99Within(1), otherWork}},
	} {
		b.Run(row.name, func(b *testing.B) {
			trial := row.trial
			trial.Workload, trial.NewLane = Must(bench.ParseWorkload(row.workload))(b), r.newLane
			trial.Streams, trial.Time = max(trial.Streams, 1), max(trial.Time, time.Second)
			results := measure(b, trial, ways)
			c := contest{results[0], results[1], results[2], results[3]}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(c.adaptive.MedianLate/c.block.MedianLate, "late/block")
			b.ReportMetric(c.adaptive.CPU/c.block.CPU, "cpu/block")
			b.Logf("| %s, %d cores | %s | %s |", row.name, runtime.NumCPU(), cells(results), verdict(c, row.targets))
		})
	}
}

func cells(results []resultReport) string {
	var all []string
	for _, r := range results {
		cell := fmt.Sprintf("%.1f / %.0f, %.1f%%", r.MedianLate, r.P99Late, r.CPU)
		if r.Streams > 1 {
			cell = fmt.Sprintf("%.0f waits/s, %.0f%%", r.WaitsPerSecond, r.CPU)
		}
		if r.Busy {
			cell = fmt.Sprintf("%.0f / %.0f, work %.1f%%", r.MedianLate, r.P99Late, 100*r.OtherWork/results[1].OtherWork)
		}
		all = append(all, cell)
	}
	return strings.Join(all, " | ")
}

func verdict(c contest, targets []target) string {
	var missed []string
	for _, t := range targets {
		if !t.met(c) {
			missed = append(missed, t.text)
		}
	}
	if missed == nil {
		return "met"
	}
	return "**missed:** " + strings.Join(missed, "; ")
}
