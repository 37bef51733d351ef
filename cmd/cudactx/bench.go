package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim"
)

type benchCommand struct {
	workloads []bench.Workload
	ways      []bench.Method
	selector  string
	streams   int
	busy      bool
	pipeline  bool
	time      positiveDuration
	svg       string
	runs      int
	pids      []live.PID
	length    positiveDuration
}

func (*benchCommand) summary() string {
	return "Measures how late each way of waiting returns and how much CPU it takes, and recommends\n" +
		"one. driver-MODE is cuStreamSynchronize, which is how other libraries wait; cudactx-MODE\n" +
		"is WaitStream. It sets each mode in turn and ignores CUDACTX_SYNC. Ctrl-C prints what\n" +
		"has been measured so far.\n\n" +
		"With a program, it runs that instead, in turns: untouched, under the driver's blocking flag\n" +
		"alone, and as \"cudactx run\" does. Only --runs, --json and --svg apply then.\n\n" +
		"With --pid, it measures what sleeping costs a job that is running under the shim, by switching\n" +
		"it between its mode and spin many times. Only --for and --json apply then."
}

func (c *benchCommand) run(ctx context.Context, in *invocation) error {
	if c.svg != "" { // better to hear of a typo now than after the measuring
		if _, err := os.Stat(filepath.Dir(c.svg)); err != nil {
			return fmt.Errorf("--svg: %w", err)
		}
		if info, err := os.Stat(c.svg); err == nil && info.IsDir() {
			return fmt.Errorf("--svg: %q is a directory; name a file", c.svg)
		}
	}
	if err := c.checkFlags(in); err != nil {
		return err
	}
	if len(c.pids) > 0 {
		return c.benchJob(ctx, in)
	}
	if len(in.operands) > 0 {
		return c.benchProgram(ctx, in)
	}
	defer shim.DisableForNow()() // a preloaded one would do the driver's waiting
	manager, err := in.open(ctx, cudactx.WithoutEnvironment(), cudactx.WithoutShim())
	if err != nil {
		return err
	}
	err = errors.Join(c.measure(ctx, in, manager), manager.Close())
	r := &in.report
	r.Recommendation = bench.Recommend(r.Results)
	if c.svg != "" && len(r.Results) > 0 {
		title := "Waiting for " + plain(r.Devices[0].Name) + ", " + conditions(r.Results[0])
		if r.Simulated {
			title = simulatedLabel
		}
		err = errors.Join(err, os.WriteFile(c.svg, []byte(bench.LatenessPlot(title, r.Results)), 0o666))
	}
	return err
}

func (c *benchCommand) measure(ctx context.Context, in *invocation, manager *cudactx.Manager) error {
	r, err := c.setUp(ctx, in, manager)
	if err != nil {
		return err
	}
	newLane := r.NewLane
	if c.pipeline {
		newLane = r.NewPipelineLane
	}
	defer in.progress("")
	for i, workload := range c.workloads {
		ways := r.Ways(c.ways...)
		for j, w := range ways {
			ways[j].Prepare = func() error {
				in.progress(fmt.Sprintf("[%d/%d] %s %s", i+1, len(c.workloads), workload, w.Name))
				return w.Prepare()
			}
		}
		trial := bench.Trial{Workload: workload, Streams: c.streams, Busy: c.busy, Time: time.Duration(c.time), NewLane: newLane}
		results, err := trial.Run(ctx, ways)
		for _, result := range results {
			figures := trial.Figures(result)
			figures.Pipeline = c.pipeline
			in.report.Results = append(in.report.Results, figures)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *benchCommand) setUp(ctx context.Context, in *invocation, manager *cudactx.Manager) (*bench.Rig, error) {
	ordinals, err := findDevices(manager, c.selector)
	if err != nil {
		return nil, err
	}
	if len(ordinals) > 1 {
		return nil, usageErrorf("--device %q picks devices %v; bench measures one at a time", c.selector, ordinals)
	}
	gpu, err := manager.Retain(ctx, ordinals[0])
	if err != nil {
		return nil, err
	}
	statuses, err := in.statuses(manager)
	if err != nil {
		return nil, err
	}
	in.report.Devices = []deviceReport{describeDevice(statuses[gpu.Ordinal()])}
	in.report.Warnings = append(oddQueuesWarning(), fewQueuesWarning(c.streams, in.report.Devices[0].HardwareQueues)...)
	return bench.NewRig(manager, gpu)
}

// progress replaces the line on a terminal; "" clears it.
func (in *invocation) progress(text string) {
	if in.terminal {
		fmt.Fprintf(in.stderr, "\r%-70.70s\r", text)
	}
}

func (c *benchCommand) print(out io.Writer, r *report) {
	if len(c.pids) > 0 {
		printTrial(out, r)
	}
	if r.Program != nil {
		printProgram(out, r)
	}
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
	if c.pipeline {
		fmt.Fprintln(out, "A job's kernels share its length, and the time of its copies counts as late.")
	}
	printWarnings(out, r)
	if r.Recommendation != "" {
		fmt.Fprintln(out, "\n"+r.Recommendation)
	}
}

func conditions(r bench.Figures) string {
	text := "1 stream"
	if r.Streams > 1 {
		text = fmt.Sprintf("%d streams", r.Streams)
	}
	if r.Pipeline {
		text += " of copies and kernels"
	}
	if r.Busy {
		text += ", every core busy"
	}
	return text
}
