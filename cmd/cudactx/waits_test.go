package main

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/timer"
)

// BenchmarkSurprise times a short job after a run of long ones. Use -benchtime 1x.
func BenchmarkSurprise(b *testing.B) {
	const samples = 9
	r := gpuRig(b)
	Check(b, r.gpu.SetMode(flags.Adaptive)) // under which the driver blocks
	late := func(lane bench.Lane, length time.Duration, wait func(context.Context, cuda.Stream) error) time.Duration {
		start := timer.Now()
		Check(b, lane.Launch(length))
		Check(b, wait(b.Context(), lane.Stream))
		return timer.Now() - start - length
	}
	for _, row := range []struct {
		usual, sudden time.Duration
		run           int
	}{
		{400 * time.Millisecond, 5 * time.Millisecond, 3},
		{10 * time.Millisecond, time.Millisecond, 12},
	} {
		b.Run(fmt.Sprint(row.sudden, " after ", row.usual), func(b *testing.B) {
			var driver, first, second []time.Duration
			for range samples {
				// The lanes stay, because a reused handle would bring its history along.
				lane := Must(r.newLane())(b)
				surprise := func() time.Duration {
					for range row.run {
						late(lane, row.usual, r.gpu.WaitStream)
					}
					before := r.gpu.Stats().LatePredictions
					defer func() { Equal(b, "wrong predictions", r.gpu.Stats().LatePredictions-before, 1) }()
					return late(lane, row.sudden, r.gpu.WaitStream)
				}
				first = append(first, surprise())
				if row.run > 8 { // enough for the first surprise to count as an outlier
					second = append(second, surprise())
				}
				late(lane, row.usual, r.driverWait)
				driver = append(driver, late(lane, row.sudden, r.driverWait))
			}
			b.Logf("| %s | %s | %s |", medianAndWorst(driver), medianAndWorst(first), medianAndWorst(second))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(first[samples/2])/float64(driver[samples/2]), "late/block")
		})
	}
}

// medianAndWorst sorts its argument.
func medianAndWorst(late []time.Duration) string {
	if len(late) == 0 {
		return ""
	}
	slices.Sort(late)
	return fmt.Sprintf("%d / %d", late[len(late)/2].Microseconds(), late[len(late)-1].Microseconds())
}

// BenchmarkKinds puts WaitEvent and Synchronize beside WaitStream. Use -benchtime 1x.
func BenchmarkKinds(b *testing.B) {
	r := gpuRig(b)
	prepare := func() error { return r.gpu.SetMode(flags.Adaptive) }
	onEvent := func(name string, eventFlags cuda.EventFlags) bench.Way {
		events := make(chan cuda.Event, 64)
		for range cap(events) {
			Check(b, r.gpu.Do(func() error {
				event, err := r.driver.EventCreate(eventFlags)
				events <- event
				return err
			}))
		}
		return bench.Way{Name: name, Prepare: prepare, Wait: func(ctx context.Context, stream cuda.Stream) error {
			event := <-events
			defer func() { events <- event }()
			if err := r.gpu.Do(func() error { return r.driver.EventRecord(event, stream) }); err != nil {
				return err
			}
			return r.gpu.WaitEvent(ctx, event)
		}}
	}
	for _, row := range []struct {
		workload string
		streams  int
	}{{"5us", 1}, {"1ms", 1}, {"2ms", 64}} {
		b.Run(fmt.Sprint(row.streams, " of ", row.workload), func(b *testing.B) {
			ways := []bench.Way{ // with new events, which bring no history along
				{Name: "stream", Prepare: prepare, Wait: r.gpu.WaitStream},
				onEvent("event without timing", cuda.EventDisableTiming),
				onEvent("plain event", 0),
				{Name: "context", Prepare: prepare, Wait: func(ctx context.Context, _ cuda.Stream) error { return r.gpu.Synchronize(ctx) }},
			}
			trial := bench.Trial{Workload: Must(bench.ParseWorkload(row.workload))(b), Streams: row.streams, Time: time.Second / 2, NewLane: r.newLane}
			results := measure(b, trial, ways)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(results[2].MedianLate/results[0].MedianLate, "event/stream")
			b.Logf("| %s |", cells(results))
		})
	}
}
