package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/bench"
)

const defaultDurations = "50us,200us,1ms,10ms,100ms"

type benchCommand struct {
	workloads []bench.Workload
	ways      []way
	selector  string
	streams   int
	busy      bool
	time      positiveDuration
	svg       string
}

func (*benchCommand) summary() string {
	return "Measures how late each way of waiting returns and how much CPU it takes, and recommends\n" +
		"one. driver-MODE is cuStreamSynchronize, which is how other libraries wait; cudactx-MODE\n" +
		"is WaitStream. It sets each mode in turn and ignores CUDACTX_SYNC. Ctrl-C prints what\n" +
		"has been measured so far."
}

func (c *benchCommand) declare(set *flag.FlagSet) {
	c.ways, c.streams, c.time = allWays, 1, positiveDuration(600*time.Millisecond)
	_ = c.setDurations(defaultDurations)
	set.Func("durations", "a comma-separated `LIST` of kernel lengths: steady (1ms), random in a range\n"+
		"(100us-4ms) or a cycle (300us/5ms/1ms) (default "+defaultDurations+")", c.setDurations)
	set.Func("ways", "measure only this comma-separated `LIST` of ways, such as\ndriver-spin,driver-block,cudactx-adaptive", c.setWays)
	set.Func("streams", "wait on `N` streams at once, with a goroutine each (default 1)", countFlag(&c.streams))
	set.StringVar(&c.selector, "device", "0", "measure the one device that this `SELECTOR` picks")
	set.BoolVar(&c.busy, "busy", false, "keep every core busy with other goroutines meanwhile")
	set.Var(&c.time, "time", "measure each way for this `DURATION` on each length")
	set.StringVar(&c.svg, "svg", "", "draw latency against CPU in this `FILE`")
}

func (c *benchCommand) setDurations(list string) error {
	c.workloads = nil
	for text := range strings.SplitSeq(list, ",") {
		workload, err := bench.ParseWorkload(text)
		if err != nil {
			return err
		}
		c.workloads = append(c.workloads, workload)
	}
	return nil
}

func (c *benchCommand) setWays(list string) error {
	c.ways = nil
	for name := range strings.SplitSeq(list, ",") {
		w, ok := wayNamed(strings.TrimSpace(name))
		if !ok {
			return fmt.Errorf("unknown way %q; the ways are %v", name, allWays)
		}
		if !slices.Contains(c.ways, w) {
			c.ways = append(c.ways, w)
		}
	}
	return nil
}

func wayNamed(name string) (way, bool) {
	for _, w := range allWays {
		if strings.EqualFold(w.String(), name) {
			return w, true
		}
	}
	return way{}, false
}

func (c *benchCommand) run(ctx context.Context, in *invocation) error {
	if c.svg != "" { // better to hear of a typo now than after the measuring
		if _, err := os.Stat(filepath.Dir(c.svg)); err != nil {
			return fmt.Errorf("--svg: %w", err)
		}
	}
	manager, err := in.open(ctx, cudactx.WithoutEnvironment())
	if err != nil {
		return err
	}
	err = errors.Join(c.measure(ctx, in, manager), manager.Close())
	r := &in.report
	r.Recommendation = recommend(r.Results)
	if c.svg != "" && len(r.Results) > 0 {
		err = errors.Join(err, os.WriteFile(c.svg, []byte(plot(r)), 0o666))
	}
	return err
}

func (c *benchCommand) measure(ctx context.Context, in *invocation, manager *cudactx.Manager) error {
	r, err := c.setUp(ctx, in, manager)
	if err != nil {
		return err
	}
	defer in.progress("")
	for i, workload := range c.workloads {
		ways := r.benchWays(c.ways)
		for j, w := range ways {
			ways[j].Prepare = func() error {
				in.progress(fmt.Sprintf("[%d/%d] %s %s", i+1, len(c.workloads), workload, w.Name))
				return w.Prepare()
			}
		}
		trial := bench.Trial{Workload: workload, Streams: c.streams, Busy: c.busy, Time: time.Duration(c.time), NewLane: r.newLane}
		results, err := trial.Run(ctx, ways)
		for _, result := range results {
			in.report.Results = append(in.report.Results, describeResult(trial, result))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *benchCommand) setUp(ctx context.Context, in *invocation, manager *cudactx.Manager) (*rig, error) {
	ordinals, err := findDevices(manager, c.selector)
	if err != nil {
		return nil, err
	}
	if len(ordinals) > 1 {
		return nil, fmt.Errorf("--device %q picks devices %v; bench measures one at a time", c.selector, ordinals)
	}
	gpu, err := manager.Retain(ctx, ordinals[0])
	if err != nil {
		return nil, err
	}
	statuses, err := manager.Status()
	if err != nil {
		return nil, err
	}
	in.report.Devices = []deviceReport{describeDevice(statuses[gpu.Ordinal()])}
	return newRig(manager, gpu)
}

// progress replaces the line on a terminal; "" clears it.
func (in *invocation) progress(text string) {
	if in.terminal {
		fmt.Fprintf(in.stderr, "\r%-70.70s\r", text)
	}
}

func describeResult(trial bench.Trial, r bench.Result) resultReport {
	microseconds := func(d time.Duration) float64 { return rounded(float64(d) / float64(time.Microsecond)) }
	return resultReport{
		Workload: trial.Workload.String(), Way: r.Way, Streams: trial.Streams, Busy: trial.Busy,
		Waits: r.Waits, WaitsPerSecond: rounded(r.WaitsPerSecond()),
		MedianLate: microseconds(r.Median), P99Late: microseconds(r.P99),
		CPU: rounded(100 * r.Cores()), OtherWork: rounded(float64(r.OtherWork) / r.Elapsed.Seconds()),
	}
}

func rounded(x float64) float64 { return math.Round(100*x) / 100 }

func (c *benchCommand) print(out io.Writer, r *report) {
	if len(r.Results) == 0 {
		return
	}
	fmt.Fprintf(out, "Device %d: %s, %s\n", r.Devices[0].Ordinal, plain(r.Devices[0].Name), conditions(r.Results[0]))
	rows := []string{"KERNEL\tWAY\tMEDIAN LATE\tP99 LATE\tCPU\tWAITS/S\tWAITS"}
	if c.busy {
		rows[0] += "\tOTHER WORK/S"
	}
	for _, result := range r.Results {
		row := fmt.Sprintf("%s\t%s\t%8.1f µs\t%8.1f µs\t%6.1f%%\t%7.0f\t%d",
			result.Workload, result.Way, result.MedianLate, result.P99Late, result.CPU, result.WaitsPerSecond, result.Waits)
		if c.busy {
			row += fmt.Sprintf("\t%.0f", result.OtherWork)
		}
		rows = append(rows, row)
	}
	printTable(out, rows)
	fmt.Fprintln(out, "\nLate is launch to return, less the kernel's length. CPU is the whole process's share of one core.")
	if r.Recommendation != "" {
		fmt.Fprintln(out, "\n"+r.Recommendation)
	}
}

func conditions(r resultReport) string {
	text := "1 stream"
	if r.Streams > 1 {
		text = fmt.Sprintf("%d streams", r.Streams)
	}
	if r.Busy {
		text += ", every core busy"
	}
	return text
}
