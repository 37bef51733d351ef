package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/check"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// checkKernel is long enough for a wait's CPU use to be measured. Tests shorten it.
var checkKernel = 100 * time.Millisecond

type checkCommand struct {
	policyFlags
	selector string
	noShim   bool
}

func (*checkCommand) summary() string {
	return "Applies a policy, retains the devices, runs a short kernel on each, reads the mode back\n" +
		"and shows the CPU used while waiting. It then verifies that the shim joins this driver,\n" +
		"and that the driver's wait sleeps under it. It exits non-zero on any failure, within --timeout,\n" +
		"so it can be a container's start-up probe."
}

func (c *checkCommand) declare(set *flag.FlagSet) {
	c.policyFlags.declare(set)
	set.StringVar(&c.selector, "device", "all", "check the devices that this `SELECTOR` picks")
	set.BoolVar(&c.noShim, "no-shim", false, "load no shim, and leave out the wait under it")
}

func (c *checkCommand) run(ctx context.Context, in *invocation) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.timeout))
	defer cancel()
	options := []cudactx.Option{cudactx.WithPolicy(c.policy)}
	if c.noShim {
		options = append(options, cudactx.WithoutShim())
	}
	manager, err := in.open(ctx, options...)
	if err != nil {
		return err
	}
	if err := errors.Join(c.checkDevices(ctx, in, manager), check.Release(ctx, manager)); err != nil {
		return err
	}
	switch r := &in.report; {
	case c.noShim:
		r.Shim = &bench.ShimCheck{Skipped: "--no-shim was given"}
	case control.IsSimulated(manager.Driver()):
		r.Shim = &bench.ShimCheck{Skipped: "the simulator is no library that the shim could join"}
	default:
		r.Shim, err = check.Shim(ctx, time.Since(began), shimWaitCommand, strconv.Itoa(r.Devices[0].Ordinal))
	}
	return err
}

func (c *checkCommand) checkDevices(ctx context.Context, in *invocation, manager *cudactx.Manager) error {
	ordinals, err := findDevices(manager, c.selector)
	if err != nil {
		return err
	}
	outcome, err := check.Devices(ctx, manager, check.Plan{Selector: c.selector, Ordinals: ordinals, Kernel: checkKernel, Root: in.machineRoot()})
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

func (*checkCommand) print(out io.Writer, r *report) {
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
