package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// contest is one experiment's results: the driver's two ways, and ours.
type contest struct{ spin, block, adaptive, ourBlock Result }

// target returns what a contest misses, or "".
type target func(contest) string

func closesGap(share float64) target {
	return func(c contest) string {
		closed := ratio(c.block.Median-c.adaptive.Median, c.block.Median-c.spin.Median)
		return unless(closed >= share, fmt.Sprintf("closes %.0f%% of the gap", 100*closed))
	}
}

func cpuWithin(factor, cores float64) target {
	return func(c contest) string {
		return unless(c.adaptive.Cores() <= max(factor*c.block.Cores(), c.block.Cores()+cores), "CPU")
	}
}

func cpuBelow(cores float64) target {
	return func(c contest) string { return unless(c.adaptive.Cores() <= cores, "CPU") }
}

func p99Within(factor float64) target {
	return func(c contest) string { return unless(ratio(c.adaptive.P99, c.block.P99) <= factor, "p99") }
}

func spinThroughput(c contest) string { return unless(c.shareOfSpin() >= 0.99, "throughput") }

// shareOfSpin compares the time spent in kernels, since the ways get through
// different numbers of the random lengths.
func (c contest) shareOfSpin() float64 {
	return ratio(c.adaptive.Worked, c.adaptive.Waited) / ratio(c.spin.Worked, c.spin.Waited)
}

func modeBlock(cores float64) target {
	return func(c contest) string {
		return unless(ratio(c.ourBlock.Median, c.block.Median) <= 1.2 &&
			c.ourBlock.Cores() <= max(1.1*c.block.Cores(), c.block.Cores()+cores), "mode block")
	}
}

func nearSpin(c contest) string    { return unless(c.adaptive.Median <= c.spin.Median+3*us, "median") }
func spinCPU(c contest) string     { return unless(c.adaptive.Cores() <= c.spin.Cores(), "CPU") }
func blockMedian(c contest) string { return unless(c.adaptive.Median <= c.block.Median, "median") }
func manyStreams(c contest) string {
	return unless(c.adaptive.WaitsPerSecond() >= 27_200, "throughput")
}

// blockOtherWork allows 2% for noise.
func blockOtherWork(c contest) string {
	return unless(c.adaptive.otherWorkRate() >= 0.98*c.block.otherWorkRate(), "other goroutines' work")
}

func blockThroughput(c contest) string {
	return unless(c.adaptive.WaitsPerSecond() >= c.block.WaitsPerSecond(), "throughput")
}

// BenchmarkTargets prints the driver's spin and block, mode adaptive and, for work
// without a hint, mode block.
func BenchmarkTargets(b *testing.B) {
	r := gpuRig(b)
	lengths := func(text string) Workload { return Must(ParseWorkload(text))(b) }
	var keys uint64 // each row gets its own
	byKey := func(job Job) cudactx.WaitOption { return cudactx.WorkKey(keys + uint64(job.Step)) }
	bySize := func(job Job) cudactx.WaitOption { return cudactx.WorkSize(job.Size) }
	long := []target{closesGap(0.9), p99Within(1), cpuWithin(1.25, 0.02), modeBlock(0.02)}
	varying := []target{spinThroughput, cpuBelow(0.35)}
	sized := []target{spinThroughput, cpuWithin(1.3, 0)}
	several := []target{closesGap(0.85), cpuWithin(1.25, 0)}
	busy := []target{blockMedian, blockOtherWork}
	for _, c := range []struct {
		name       string
		experiment Experiment
		hint       func(Job) cudactx.WaitOption
		targets    []target
	}{
		{"5µs", Experiment{Workload: lengths("5us")}, nil, []target{nearSpin, spinCPU, modeBlock(0.01)}},
		{"50µs", Experiment{Workload: lengths("50us")}, nil, []target{nearSpin, spinCPU, modeBlock(0.01)}},
		{"200µs", Experiment{Workload: lengths("200us")}, nil, []target{nearSpin, spinCPU, modeBlock(0.01)}},
		{"1ms", Experiment{Workload: lengths("1ms")}, nil, []target{closesGap(0.9), p99Within(1), cpuWithin(1.25, 0.01), modeBlock(0.01)}},
		{"10ms", Experiment{Workload: lengths("10ms"), Time: 1500 * ms}, nil, long},
		{"100ms", Experiment{Workload: lengths("100ms"), Time: 2 * time.Second}, nil, long},
		{"jitter", Experiment{Workload: lengths("1.8ms-2.2ms")}, nil, varying},
		{"cycle", Experiment{Workload: lengths("300us/5ms/1ms")}, nil, varying},
		{"random", Experiment{Workload: lengths("100us-4ms")}, nil, []target{spinThroughput, spinCPU}},
		{"randomLong", Experiment{Workload: lengths("10ms-100ms"), Time: 2 * time.Second}, nil, []target{spinThroughput, cpuBelow(0.15)}},
		{"40to70ms", Experiment{Workload: lengths("40ms-70ms"), Time: 2 * time.Second}, nil, []target{spinThroughput, cpuBelow(0.15)}},
		{"key", Experiment{Workload: lengths("300us/700us/1.5ms/3ms/5ms").Shuffled()}, byKey, []target{closesGap(0.9), cpuWithin(1.3, 0)}},
		{"size", Experiment{Workload: lengths("500us-5ms")}, bySize, sized},
		{"size4", Experiment{Workload: lengths("500us-5ms"), Streams: 4}, bySize, sized},
		{"hostWork", Experiment{Workload: lengths("3ms"), HostWork: 2 * ms}, byKey, []target{closesGap(0.9)}},
		{"streams8x500µs", Experiment{Workload: lengths("500us"), Streams: 8}, nil, several},
		{"streams8x3ms", Experiment{Workload: lengths("3ms"), Streams: 8}, nil, several},
		{"streams64", Experiment{Workload: lengths("2ms"), Streams: 64}, nil, []target{manyStreams, cpuBelow(1)}},
		{"pipeline", Experiment{Workload: lengths("1.5ms"), Streams: 32, NewLane: r.NewPipelineLane}, nil, []target{blockThroughput}},
		{"busy330µs", Experiment{Workload: lengths("330us"), Busy: true}, nil, busy},
		{"busy1ms", Experiment{Workload: lengths("1ms"), Busy: true}, nil, busy},
		{"busy5ms", Experiment{Workload: lengths("5ms"), Busy: true}, nil, busy},
	} {
		b.Run(c.name, func(b *testing.B) {
			experiment, ways := c.experiment, r.Ways(driverSpin, driverBlock, ourAdaptive, ourBlock)
			experiment.Streams, experiment.Time = max(experiment.Streams, 1), cmp.Or(experiment.Time, 800*ms)
			if experiment.NewLane == nil {
				experiment.NewLane = r.NewLane
			}
			if keys += 100; c.hint != nil {
				ways = append(ways[:2], r.Marking(c.hint))
			}
			results := Must(experiment.Run(b.Context(), ways))(b)
			outcome := contest{results[0], results[1], results[2], results[len(results)-1]}
			var missed []string
			for _, t := range c.targets {
				missed = append(missed, t(outcome))
			}
			row(b, outcome.adaptive.Cores()/outcome.block.Cores(), "cpu/block", append(cells(experiment, results),
				fmt.Sprintf("%.1f%% of spin, GOMAXPROCS %d", 100*outcome.shareOfSpin(), runtime.GOMAXPROCS(0)), verdict(missed...))...)
		})
	}
}
