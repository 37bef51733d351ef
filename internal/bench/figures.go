package bench

import (
	"cmp"
	"math"
	"time"
)

// Figures is one way's result on one workload, in the units in which it is published. It is
// a part of the command's JSON, so do not rename or remove these fields.
type Figures struct {
	Workload       string  `json:"workload"`
	Way            string  `json:"way"`
	Streams        int     `json:"streams"`
	Busy           bool    `json:"busy"`
	Pipeline       bool    `json:"pipeline,omitempty"`
	Waits          int     `json:"waits"`
	WaitsPerSecond float64 `json:"waits_per_second"`
	MedianLate     float64 `json:"median_late_us"`
	P99Late        float64 `json:"p99_late_us"`
	CPU            float64 `json:"cpu_percent"`
	OtherWork      float64 `json:"other_work_per_second,omitempty"`
}

// Figures returns the figures of one of the experiment's results.
func (e Experiment) Figures(r Result) Figures {
	return Figures{
		Workload: e.Workload.String(), Way: r.Way, Streams: e.Streams, Busy: e.Busy,
		Waits: r.Waits, WaitsPerSecond: Rounded(r.WaitsPerSecond()),
		MedianLate: inMicroseconds(r.Median), P99Late: inMicroseconds(r.P99),
		CPU: Rounded(100 * r.Cores()), OtherWork: Rounded(float64(r.OtherWork) / r.Elapsed.Seconds()),
	}
}

// Rounded keeps the two decimals that a report shows, and no sign on a zero.
func Rounded(x float64) float64 { return cmp.Or(math.Round(100*x)/100, 0) }

func inMicroseconds(d time.Duration) float64 { return Rounded(float64(d) / float64(time.Microsecond)) }
