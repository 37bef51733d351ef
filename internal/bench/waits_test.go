package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// BenchmarkSurprise times a short job after a run of long ones: the driver's block,
// mode adaptive and mode block.
func BenchmarkSurprise(b *testing.B) {
	const samples = 7
	r := gpuRig(b)
	for _, c := range []struct {
		usual, sudden time.Duration
		run           int
	}{{16 * ms, 150 * us, 3}, {10 * ms, ms, 3}, {60 * ms, 5 * ms, 2}} {
		b.Run(fmt.Sprint(c.sudden, " after ", c.usual), func(b *testing.B) {
			var all [3][]time.Duration
			var cells []string
			for i, way := range r.Ways(driverBlock, ourAdaptive, ourBlock) {
				Check(b, way.Prepare())
				lane := r.lanes(b, 1)[0]
				for range samples {
					for range 2 * c.run {
						late(b, lane, c.usual, way)
					}
					all[i] = append(all[i], late(b, lane, c.sudden, way))
				}
				cells = append(cells, medianAndWorst(all[i]))
			}
			row(b, ratio(all[1][samples/2], all[0][samples/2]), "late/block", cells...)
		})
	}
}

// BenchmarkKinds puts the other waits beside WaitStream: the same under a deadline, a
// Pending's Done, WaitEvent without and with timing, and Synchronize.
func BenchmarkKinds(b *testing.B) {
	r := gpuRig(b)
	adaptive := r.prepare(flags.Adaptive)
	for _, c := range []struct {
		workload string
		streams  int
	}{{"5us", 1}, {"1ms", 1}, {"2ms", 64}} {
		b.Run(fmt.Sprint(c.streams, " of ", c.workload), func(b *testing.B) {
			limited, cancel := context.WithTimeout(b.Context(), time.Hour)
			defer cancel()
			experiment := Experiment{Workload: Must(ParseWorkload(c.workload))(b), Streams: c.streams, Time: 400 * ms, NewLane: r.NewLane}
			results := Must(experiment.Run(b.Context(), []Way{
				r.Ways(ourAdaptive)[0],
				{"deadline", adaptive, func(_ context.Context, job Job) error { return r.gpu.WaitStream(limited, job.Stream) }},
				{"done", adaptive, func(_ context.Context, job Job) error {
					pending, err := r.gpu.Mark(job.Stream)
					if err != nil {
						return err
					}
					<-pending.Done()
					return pending.Err()
				}},
				r.eventWay(b, c.streams, cuda.EventDisableTiming),
				r.eventWay(b, c.streams, 0),
				{"context", adaptive, func(ctx context.Context, _ Job) error { return r.gpu.Synchronize(ctx) }},
			}))(b)
			row(b, ratio(results[3].Median, results[0].Median), "event/stream", cells(experiment, results)...)
		})
	}
}
