package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/shim"
)

type benchWaitsOptions struct {
	reportOptions
	workloads []bench.Workload
	ways      []bench.Method
	selector  string
	streams   int
	busy      bool
	pipeline  bool
	time      time.Duration
	svg       string
}

func newBenchWaitsCommand(w world) *cobra.Command {
	opts := benchWaitsOptions{ways: bench.Methods}
	cmd := &cobra.Command{
		Use:   "waits [flags]",
		Short: "Measure the lateness and CPU of each way of waiting",
		Long: `This measures how late each way of waiting returns and how much CPU it takes. It ignores CUDACTX_SYNC. ` +
			`The ways named "driver-MODE" are "cuStreamSynchronize", which other libraries use, and those named "cudactx-MODE" are "WaitStream".`,
		Args: noProgram,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.runAndReport(cmd.Context(), benchName, opts.reportOptions, opts.run, opts.print)
		},
	}
	addFlags(cmd,
		valueFlag{name: "durations", placeholder: "LIST", defaultValue: "50us,200us,1ms,10ms,100ms", parse: opts.setDurations,
			usage: `Use kernels of these lengths, each steady ("1ms"), random ("100us-4ms") or a cycle ("300us/5ms").`},
		valueFlag{name: "ways", placeholder: "LIST", usage: `Measure only these ways, such as "driver-spin,cudactx-adaptive".`, parse: opts.setWays},
		valueFlag{name: "time", placeholder: "DURATION", defaultValue: "600ms", usage: "Measure each way and length for this long.", parse: storeDuration(&opts.time)},
		valueFlag{name: "streams", placeholder: "N", defaultValue: "1", usage: "Wait on this many streams at once.", parse: storeCount(&opts.streams)},
		valueFlag{name: "device", placeholder: "SELECTOR", defaultValue: "0", usage: "Measure this device.", parse: storeText(&opts.selector)},
		svgFlag(&opts.svg, "Plot lateness against CPU."),
	)
	cmd.Flags().BoolVar(&opts.busy, "busy", false, "Keep every core busy meanwhile.")
	cmd.Flags().BoolVar(&opts.pipeline, "pipeline", false, "Wait for a copy, three kernels and a copy back, as a service does.")
	opts.addFlags(cmd)
	return cmd
}

func (opts *benchWaitsOptions) setDurations(list string) error {
	opts.workloads = nil
	for text := range strings.SplitSeq(list, ",") {
		workload, err := bench.ParseWorkload(text)
		if err != nil {
			return err
		}
		opts.workloads = append(opts.workloads, workload)
	}
	return nil
}

func (opts *benchWaitsOptions) setWays(list string) error {
	opts.ways = nil
	for name := range strings.SplitSeq(list, ",") {
		way, ok := bench.MethodNamed(strings.TrimSpace(name))
		if !ok {
			return fmt.Errorf("unknown way %q; the ways are %v", name, bench.Methods)
		}
		if !slices.Contains(opts.ways, way) {
			opts.ways = append(opts.ways, way)
		}
	}
	return nil
}

func (opts *benchWaitsOptions) run(ctx context.Context, in *invocation) error {
	if err := checkSVGFile(opts.svg); err != nil {
		return err
	}
	defer shim.DisableForNow()() // a preloaded shim would do the driver's waiting
	manager, err := in.open(ctx, cudactx.WithoutEnvironment(), cudactx.WithoutShim())
	if err != nil {
		return err
	}
	err = errors.Join(opts.measure(ctx, in, manager), manager.Close())
	r := &in.report
	r.Recommendation = bench.Recommend(r.Results)
	if opts.svg != "" && len(r.Results) > 0 {
		title := "Waiting for " + plain(r.Devices[0].Name) + ", " + conditions(r.Results[0])
		if r.Simulated {
			title = simulatedLabel
		}
		err = errors.Join(err, os.WriteFile(opts.svg, []byte(bench.LatenessPlot(title, r.Results)), 0o666))
	}
	return err
}

func (opts *benchWaitsOptions) measure(ctx context.Context, in *invocation, manager *cudactx.Manager) error {
	rig, err := opts.setUp(ctx, in, manager)
	if err != nil {
		return err
	}
	newLane := rig.NewLane
	if opts.pipeline {
		newLane = rig.NewPipelineLane
	}
	defer in.progress("")
	for i, workload := range opts.workloads {
		ways := rig.Ways(opts.ways...)
		for j, w := range ways {
			ways[j].Prepare = func() error {
				in.progress(fmt.Sprintf("[%d/%d] %s %s", i+1, len(opts.workloads), workload, w.Name))
				return w.Prepare()
			}
		}
		experiment := bench.Experiment{Workload: workload, Streams: opts.streams, Busy: opts.busy, Time: opts.time, NewLane: newLane}
		results, err := experiment.Run(ctx, ways)
		for _, result := range results {
			figures := experiment.Figures(result)
			figures.Pipeline = opts.pipeline
			in.report.Results = append(in.report.Results, figures)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (opts *benchWaitsOptions) setUp(ctx context.Context, in *invocation, manager *cudactx.Manager) (*bench.Rig, error) {
	ordinals, err := findDevices(manager, opts.selector)
	if err != nil {
		return nil, err
	}
	if len(ordinals) > 1 {
		return nil, usageErrorf("--device %q picks devices %v; bench measures one at a time", opts.selector, ordinals)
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
	in.report.Warnings = append(oddQueuesWarning(), fewQueuesWarning(opts.streams, in.report.Devices[0].HardwareQueues)...)
	return bench.NewRig(manager, gpu)
}

func (opts *benchWaitsOptions) print(out io.Writer, r *report) {
	if len(r.Results) == 0 {
		return
	}
	fmt.Fprintf(out, "Device %d: %s, %s\n", r.Devices[0].Ordinal, plain(r.Devices[0].Name), conditions(r.Results[0]))
	rows := []string{"KERNEL\tWAY\tMEDIAN LATE\tP99 LATE\tCPU\tWAITS/S\tWAITS"}
	if opts.busy {
		rows[0] += "\tOTHER WORK/S"
	}
	for _, result := range r.Results {
		row := fmt.Sprintf("%s\t%s\t%8.1f µs\t%8.1f µs\t%6.1f%%\t%7.0f\t%d",
			result.Workload, result.Way, result.MedianLate, result.P99Late, result.CPU, result.WaitsPerSecond, result.Waits)
		if opts.busy {
			row += fmt.Sprintf("\t%.0f", result.OtherWork)
		}
		rows = append(rows, row)
	}
	printTable(out, rows)
	fmt.Fprintln(out, "\nLate is launch to return, less the kernel's length. CPU is the whole process's share of one core.")
	if opts.pipeline {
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
