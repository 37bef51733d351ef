package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/deadline"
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
		"and shows the CPU used while waiting. It then verifies that the driver's wait sleeps under\n" +
		"the shim of \"cudactx run\". It exits non-zero on any failure, within --timeout, so it can\n" +
		"be a container's start-up probe."
}

func (c *checkCommand) declare(set *flag.FlagSet) {
	c.policyFlags.declare(set)
	set.StringVar(&c.selector, "device", "all", "check the devices that this `SELECTOR` picks")
	set.BoolVar(&c.noShim, "no-shim", false, "leave out the wait under the shim")
}

func (c *checkCommand) run(ctx context.Context, in *invocation) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.timeout))
	defer cancel()
	manager, err := in.open(ctx, cudactx.WithPolicy(c.policy))
	if err != nil {
		return err
	}
	err = c.checkDevices(ctx, in, manager)
	if ctx.Err() == nil { // else a device hangs, and so would its release
		err = errors.Join(err, deadline.Do(ctx, manager.Close))
	}
	if err != nil {
		return err
	}
	return c.checkShim(ctx, &in.report, time.Since(began))
}

func (c *checkCommand) checkDevices(ctx context.Context, in *invocation, manager *cudactx.Manager) error {
	ordinals, err := findDevices(manager, c.selector)
	if err != nil {
		return err
	}
	// Each step keeps time back for the next, so that one hung device does not hide the others.
	retaining, cancel := halfTheTime(ctx)
	defer cancel()
	gpus, retainErr := manager.RetainSelected(retaining, c.selector)
	trying, cancel := halfTheTime(ctx)
	defer cancel()
	probes := bench.TryDevices(trying, manager, gpus)

	all, err := in.statuses(manager)
	if err != nil {
		return err
	}
	if !probes.MeasureCPU(ctx, all, checkKernel) && ctx.Err() == nil {
		in.report.Warnings = append(in.report.Warnings, "CPU use was not measured everywhere: "+
			"--timeout left too little time, or a hung device was keeping a core busy.")
	}
	shown := slices.DeleteFunc(slices.Clone(all), func(s cudactx.Status) bool { return !slices.Contains(ordinals, s.Ordinal) })
	for i, s := range shown {
		var failure error
		if p := probes[s.Ordinal]; p != nil {
			failure = p.Err
		} else {
			failure = retainFailure(retainErr, s.Ordinal)
		}
		if failure == nil && s.Drifted {
			failure = fmt.Errorf("the mode reads back as %s, not %s", s.Actual, s.Wanted)
		}
		if failure != nil && s.Err == nil {
			shown[i].Err = &cudactx.DeviceError{Ordinal: s.Ordinal, Err: failure}
		}
	}
	err = in.describe(manager, all, shown)
	for i, d := range in.report.Devices {
		if p := probes[d.Ordinal]; p != nil && p.Err == nil {
			in.report.Devices[i].Check = p.CPU
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return errors.Join(err, ctx.Err())
	}
	return cmp.Or(err, retainErr)
}

// retainFailure says why a device was not retained, for when its status does not.
func retainFailure(retainErr error, ordinal int) error {
	if retainErr == nil { // the healthy devices carried on, which they do only past a deadline
		return deadline.NoAnswer(context.DeadlineExceeded)
	}
	for _, part := range split(retainErr) {
		var failure *cudactx.DeviceError
		if errors.As(part, &failure) && failure.Ordinal == ordinal {
			return failure.Err
		}
	}
	if errors.Is(retainErr, context.Canceled) {
		return context.Canceled
	}
	return retainErr
}

// halfTheTime ends half-way to ctx's deadline.
func halfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	end, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(end)/2)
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
