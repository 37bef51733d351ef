package bench

// The benchmarks in this package need a GPU, and print the tables of
// docs/performance.md. Run them with -benchtime 1x.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/timer"
)

const us, ms = time.Microsecond, time.Millisecond

var (
	driverSpin, driverBlock = Method{true, flags.Spin}, Method{true, flags.Block}
	ourBlock, ourAdaptive   = Method{false, flags.Block}, Method{false, flags.Adaptive}
)

// gpuManager loads no shim, so that the driver's waits are its own, to compare with.
func gpuManager(b *testing.B) *cudactx.Manager {
	b.Helper()
	manager := Must(cudactx.Open(b.Context(), cudactx.WithDriver(GPU(b)), cudactx.WithoutShim(),
		cudactx.WithoutEnvironment(), cudactx.WithMode(flags.Adaptive)))(b)
	b.Cleanup(func() { Check(b, manager.Close()) })
	return manager
}

func gpuRig(b *testing.B) *Rig {
	b.Helper()
	manager := gpuManager(b)
	return Must(NewRig(manager, Must(manager.Retain(b.Context(), 0))(b)))(b)
}

func (r *Rig) lanes(b *testing.B, n int) (lanes []Lane) {
	for range n {
		lane := Must(r.NewLane())(b)
		b.Cleanup(func() { Check(b, lane.Close()) })
		lanes = append(lanes, lane)
	}
	return lanes
}

func (r *Rig) event(b *testing.B, eventFlags cuda.EventFlags) (event cuda.Event) {
	Check(b, r.gpu.Do(func() (err error) {
		event, err = r.driver.EventCreate(eventFlags)
		return err
	}))
	return event
}

func (r *Rig) record(event cuda.Event, stream cuda.Stream) error {
	return r.gpu.Do(func() error { return r.driver.EventRecord(event, stream) })
}

// eventWay waits for an event behind each job, of which there may be n at once.
func (r *Rig) eventWay(b *testing.B, n int, eventFlags cuda.EventFlags) Way {
	events := make(chan cuda.Event, n)
	for range n {
		events <- r.event(b, eventFlags)
	}
	return Way{"event", r.prepare(flags.Adaptive), func(ctx context.Context, job Job) error {
		event := <-events
		defer func() { events <- event }()
		if err := r.record(event, job.Stream); err != nil {
			return err
		}
		return r.gpu.WaitEvent(ctx, event)
	}}
}

// late launches one job and returns how late its wait is.
func late(b *testing.B, lane Lane, length time.Duration, way Way) time.Duration {
	start := timer.Now()
	Equal(b, "launch", lane.Launch(length), nil)
	Equal(b, "wait", way.Wait(b.Context(), Job{Stream: lane.Stream}), nil)
	return timer.Now() - start - length
}

// row prints a table's row, and the one ratio that sums it up.
func row(b *testing.B, ratio float64, unit string, cells ...string) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, unit)
	b.Logf("| %s |", strings.Join(cells, " | "))
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func cells(experiment Experiment, results []Result) (all []string) {
	for _, r := range results {
		cell := fmt.Sprintf("%.1f / %.0f, %.1f%%", ratio(r.Median, us), ratio(r.P99, us), 100*r.Cores())
		if experiment.Streams > 1 {
			cell += fmt.Sprintf(", %.0f/s", r.WaitsPerSecond())
		}
		if experiment.Busy {
			cell += fmt.Sprintf(", other work %.1f%%", 100*r.otherWorkRate()/results[1].otherWorkRate())
		}
		all = append(all, cell)
	}
	return all
}

func (r Result) otherWorkRate() float64 { return float64(r.OtherWork) / r.Elapsed.Seconds() }

// medianAndWorst is in µs, and sorts its argument.
func medianAndWorst(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("%d / %d", percentile(times, 50).Microseconds(), percentile(times, 100).Microseconds())
}

func verdict(missed ...string) string {
	if missed = slices.DeleteFunc(missed, func(text string) bool { return text == "" }); len(missed) > 0 {
		return "MISSED: " + strings.Join(missed, "; ")
	}
	return "met"
}

// unless returns text if a target is not met.
func unless(met bool, text string) string {
	if met {
		return ""
	}
	return text
}
