package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/check"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// checkKernel is long enough for a wait's CPU use to be measured. Tests shorten it.
var checkKernel = 100 * time.Millisecond

type checkOptions struct {
	reportOptions
	policy   flags.Policy
	timeout  time.Duration
	selector string
	noShim   bool
}

func newCheckCommand(w world) *cobra.Command {
	var opts checkOptions
	cmd := &cobra.Command{
		Use:   "check [flags]",
		Short: "Run a kernel on each device, and verify the mode and the shim",
		Long: `This applies a policy, runs a short kernel on each device, reads the mode back and shows the CPU used while waiting. ` +
			`It then verifies that the driver's waits sleep under the shim, if about 5 s are left. ` +
			`Any failure ends it within --timeout (a hung device can add a second), so it can be a container's start-up probe.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.runAndReport(cmd.Context(), cmd.Name(), opts.reportOptions, opts.run, printCheck)
		},
	}
	addFlags(cmd,
		syncFlag(&opts.policy, "Apply this policy."),
		valueFlag{name: "device", placeholder: "SELECTOR", defaultValue: "all", usage: "Check these devices.", parse: storeText(&opts.selector)},
		timeoutFlag(&opts.timeout),
	)
	cmd.Flags().BoolVar(&opts.noShim, "no-shim", false, "Load no shim, and do not verify it.")
	opts.addFlags(cmd)
	return cmd
}

func (opts *checkOptions) run(ctx context.Context, in *invocation) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, opts.timeout)
	defer cancel()
	options := []cudactx.Option{cudactx.WithPolicy(opts.policy)}
	if opts.noShim {
		options = append(options, cudactx.WithoutShim())
	}
	manager, err := in.open(ctx, options...)
	if err != nil {
		return err
	}
	if err := errors.Join(opts.checkDevices(ctx, in, manager), check.Release(ctx, manager)); err != nil {
		return err
	}
	switch r := &in.report; {
	case opts.noShim:
		r.Shim = &bench.ShimCheck{Skipped: "--no-shim was given"}
	case control.IsSimulated(manager.Driver()):
		r.Shim = &bench.ShimCheck{Skipped: "the simulator is no library that the shim could join"}
	default:
		r.Shim, err = check.Shim(ctx, time.Since(began), shimWaitCommand, strconv.Itoa(r.Devices[0].Ordinal))
	}
	return err
}

func (opts *checkOptions) checkDevices(ctx context.Context, in *invocation, manager *cudactx.Manager) error {
	ordinals, err := findDevices(manager, opts.selector)
	if err != nil {
		return err
	}
	outcome, err := check.Devices(ctx, manager, check.Plan{Selector: opts.selector, Ordinals: ordinals, Kernel: checkKernel, Root: in.machineRoot()})
	if err != nil {
		return err
	}
	if outcome.Unmeasured {
		in.report.Warnings = append(in.report.Warnings, "CPU use was not measured everywhere: "+
			"--timeout left too little time, or a hung device was keeping a core busy.")
	}
	_ = in.describe(manager, outcome.All, outcome.Tried) // the outcome has the same errors
	for i, d := range in.report.Devices {
		in.report.Devices[i].Check = outcome.CPU[d.Ordinal]
	}
	return outcome.Err
}

func printCheck(out io.Writer, r *report) {
	if len(r.Devices) == 0 {
		return
	}
	rows := []string{"DEVICE\tNAME\tMODE\tREAD BACK\tCPU, DRIVER'S WAIT\tCPU, CUDACTX'S WAIT\tRESULT"}
	for _, d := range r.Devices {
		cpu, result := "-\t-", "ok"
		if d.Check != nil {
			cpu = fmt.Sprintf("%.1f%%\t%.1f%%", d.Check.DriverWaitCPU, d.Check.CudactxWaitCPU)
		}
		if d.Error != nil {
			result = "FAILED (" + string(d.Error.Kind) + ")"
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s", d.Ordinal, plain(d.Name), d.Mode, d.DriverMode, cpu, result))
	}
	printTable(out, rows)
	fmt.Fprintf(out, "\nCPU is the share of one core while waiting for a %v kernel. Devices of one model and mode share a measurement.\n", checkKernel)
	printShimCheck(out, r.Shim)
	printWarnings(out, r)
}
