package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
)

const simulatedLabel = "SIMULATED: no GPU was used, and no figure here is a GPU's"

// reportOptions are the options of a command that opens the driver and prints a report.
type reportOptions struct {
	json             bool
	simulatedDevices int // 0 for the real driver
}

func (opts *reportOptions) addFlags(cmd *cobra.Command) {
	addFlags(cmd, simulateFlag(&opts.simulatedDevices))
	addJSONFlag(cmd, &opts.json)
}

// invocation is one run of info, check or bench, with the report that it fills in.
type invocation struct {
	world
	reportOptions
	report report
}

// runAndReport lets fill make the report of the named command, and prints what there is of it,
// also after a failure or Ctrl-C.
func (w world) runAndReport(ctx context.Context, name string, opts reportOptions,
	fill func(context.Context, *invocation) error, printText func(io.Writer, *report),
) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	in := &invocation{w, opts, newReport(name)}
	r := &in.report
	r.Simulated = opts.simulatedDevices > 0
	err := fill(ctx, in)
	r.Error = describeError(err)
	return errors.Join(w.emit(func(out io.Writer) {
		if opts.json {
			printJSON(out, r)
		} else {
			printHeader(out, r)
			printText(out, r)
		}
	}), err)
}

// progress replaces the line on a terminal; "" clears it.
func (in *invocation) progress(text string) {
	if in.terminal {
		fmt.Fprintf(in.stderr, "\r%-70.70s\r", text)
	}
}

// open reports on the driver even when it then fails to start.
func (in *invocation) open(ctx context.Context, options ...cudactx.Option) (*cudactx.Manager, error) {
	driver, err := in.loadDriver()
	if err != nil {
		return nil, err
	}
	in.report.Driver = describeDriver(driver)
	return cudactx.Open(ctx, append(options, cudactx.WithDriver(driver), cudactx.WithHealthyDevices())...)
}

func describeDriver(driver *cuda.Driver) *driverReport {
	described := &driverReport{Path: driver.Path()}
	if version, err := driver.Version(); err == nil {
		described.Version = version.String()
	}
	return described
}

func (in *invocation) loadDriver() (*cuda.Driver, error) {
	if in.simulatedDevices > 0 {
		return simulator(in.simulatedDevices).Driver(), nil
	}
	return cuda.Load()
}
