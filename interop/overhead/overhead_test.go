package overhead

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const startVariable = "CUDACTX_TEST_START"

func start() ([]*cudactx.Context, error) {
	manager, err := cudactx.Open(context.Background(), cudactx.WithMode(flags.Block))
	if err != nil {
		return nil, err
	}
	return manager.RetainAll(context.Background())
}

// TestMain is also the fresh process that BenchmarkStart times.
func TestMain(m *testing.M) {
	began := time.Now()
	var err error
	switch os.Getenv(startVariable) {
	case "bare":
		_, err = bareStart()
	case "cudactx":
		_, err = start()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(int64(time.Since(began)))
}

// compare runs the two in turn, and reports their medians in nanoseconds.
func compare(b *testing.B, bare, ours func() float64) {
	var bares, ourses []float64
	for b.Loop() {
		bares, ourses = append(bares, bare()), append(ourses, ours())
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(bares), "bare-ns")
	b.ReportMetric(median(ourses), "cudactx-ns")
	b.ReportMetric(median(ourses)/median(bares), "ratio")
}

// BenchmarkStart times loading, Open and RetainAll. The target is a ratio of 1.05.
func BenchmarkStart(b *testing.B) {
	GPU(b)
	fresh := func(who string) func() float64 {
		return func() float64 {
			cmd := Rerun(b)
			cmd.Env = append(os.Environ(), startVariable+"="+who)
			return Must(strconv.ParseFloat(string(Must(cmd.Output())(b)), 64))(b)
		}
	}
	compare(b, fresh("bare"), fresh("cudactx"))
}

// BenchmarkDo's target is a ratio of 2.5, and no allocation.
func BenchmarkDo(b *testing.B) {
	GPU(b)
	handle, gpu := Must(bareStart())(b), Must(start())(b)[0]
	nothing := func() error { return nil }
	timed := func(do func() error) func() float64 {
		return func() float64 {
			const calls = 20_000
			began := time.Now()
			for range calls {
				if err := do(); err != nil {
					b.Fatal(err)
				}
			}
			return float64(time.Since(began)) / calls
		}
	}
	do := func() error { return gpu.Do(nothing) }
	compare(b, timed(func() error { return bareDo(handle, nothing) }), timed(do))
	b.ReportMetric(testing.AllocsPerRun(1000, func() { _ = do() }), "allocs/Do")
}
