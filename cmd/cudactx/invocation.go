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
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
)

const simulatedLabel = "SIMULATED: no GPU was used, and no figure here is a GPU's"

// invocation is one run of a subcommand: the flags that all have, and the report.
type invocation struct {
	world
	json      bool
	simulated int
	given     []string // the names of the flags on the command line
	operands  []string // what follows them
	report    report
}

func (in *invocation) declare(set *flag.FlagSet) {
	set.BoolVar(&in.json, "json", false, "print a versioned JSON report instead of text")
	set.Func("simulate", "use `N` simulated GPUs instead of the driver", countFlag(&in.simulated))
}

func countFlag(count *int) func(string) error {
	const most = 1024
	return func(text string) (err error) {
		if *count, err = strconv.Atoi(text); err != nil || *count < 1 || *count > most {
			return fmt.Errorf("want a whole number from 1 to %d", most)
		}
		return nil
	}
}

// syncFlag reads --sync. If that is repeated, the later policy wins on the devices that it covers.
func syncFlag(policy *flags.Policy) func(string) error {
	return func(text string) error {
		later, err := flags.Parse(text)
		*policy = launch.Override(*policy, later)
		return err
	}
}

// positiveDuration is a flag that refuses 0 and less.
type positiveDuration time.Duration

func (d *positiveDuration) String() string { return time.Duration(*d).String() }

func (d *positiveDuration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		return errors.New("want a length of time above 0, such as 500ms or 30s")
	}
	*d = positiveDuration(value)
	return nil
}

// policyFlags are shared by info and check.
type policyFlags struct {
	policy  flags.Policy
	timeout positiveDuration
}

func (p *policyFlags) declare(set *flag.FlagSet) {
	p.timeout = positiveDuration(30 * time.Second)
	set.Func("sync", "the program's `POLICY`, such as \"adaptive\" or \"block,0=spin\";\nCUDACTX_SYNC beats it, as it would in the program", syncFlag(&p.policy))
	set.Var(&p.timeout, "timeout", "give up after this `DURATION`")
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
	if in.simulated > 0 {
		return simulator(in.simulated).Driver(), nil
	}
	return cuda.Load()
}

// finish prints what there is of the report, also after a failure.
func (in *invocation) finish(c command, err error) exitCode {
	r := &in.report
	code := exitOK
	if err != nil {
		r.Error = describeError(err)
		code = r.Error.Kind.exitCode()
	}
	code = max(code, in.emit(func(out io.Writer) {
		if !in.json {
			printHeader(out, r)
			c.print(out, r)
			return
		}
		printJSON(out, r)
	}))
	if err != nil {
		printError(in.stderr, err)
	}
	return code
}
