package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/check"
	"github.com/cudactx/cudactx/internal/launch"
)

const perProcessNote = "Modes belong to a process. This shows what a program with this policy would get;\n" +
	`"cudactx ps" shows the modes of running ones.`

type infoOptions struct {
	reportOptions
	policy  flags.Policy
	timeout time.Duration
}

func newInfoCommand(w world) *cobra.Command {
	var opts infoOptions
	cmd := &cobra.Command{
		Use:   "info [flags]",
		Short: "Show the driver, the devices, and the mode of each",
		Long: `This shows the driver, each device, and the mode that a program would get on it. It creates no context. ` +
			`If the driver does not start, it says why.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.runAndReport(cmd.Context(), cmd.Name(), opts.reportOptions, opts.run, printInfo)
		},
	}
	addFlags(cmd, syncFlag(&opts.policy, "Assume that the program has this policy."), timeoutFlag(&opts.timeout))
	opts.addFlags(cmd)
	return cmd
}

func (opts *infoOptions) run(ctx context.Context, in *invocation) error {
	ctx, cancel := context.WithTimeout(ctx, opts.timeout)
	defer cancel()
	manager, err := in.open(ctx, cudactx.WithPolicy(opts.policy), cudactx.WithoutShim()) // nothing here waits
	if err != nil {
		return err
	}
	statuses, err := in.statuses(manager)
	return errors.Join(err, in.describe(manager, statuses, statuses), manager.Close())
}

// describe adds the devices that are shown, out of all, and their warnings to the
// report. It returns their errors.
func (in *invocation) describe(manager *cudactx.Manager, all, shown []cudactx.Status) error {
	r := &in.report
	r.Policy, r.CPUQuota = manager.Policy(), cgroup.OwnQuota(in.root)
	var errs []error
	for _, s := range shown {
		r.Devices, errs = append(r.Devices, describeDevice(s)), append(errs, s.Err)
	}
	r.Warnings = slices.Concat(r.Policy.Warnings(launch.Selectable(all)), pitfallWarnings(check.Pitfalls(shown, r.CPUQuota)), oddQueuesWarning(), r.Warnings)
	return errors.Join(errs...)
}

func printInfo(out io.Writer, r *report) {
	if len(r.Devices) == 0 {
		return
	}
	for _, d := range r.Devices {
		if d.Name == "" {
			fmt.Fprintf(out, "\nDevice %d: failed\n", d.Ordinal)
			continue
		}
		kind := "discrete"
		if d.Integrated {
			kind = "integrated"
		}
		fmt.Fprintf(out, "\nDevice %d: %s\n", d.Ordinal, plain(d.Name))
		near := ""
		if d.NUMANode != nil {
			near = fmt.Sprintf(", closest to NUMA node %d", *d.NUMANode)
		}
		fmt.Fprintf(out, "  UUID     %s\n  PCI      %s%s\n", cmp.Or(d.UUID, "unknown"), cmp.Or(plain(d.PCIAddress), "unknown"), near)
		fmt.Fprintf(out, "  Kind     %s, %d MiB, %d multiprocessors, compute capability %d.%d (sm_%[4]d%[5]d), compute mode %s\n",
			kind, d.MemoryBytes>>20, d.Multiprocessors, d.ComputeMajor, d.ComputeMinor, d.ComputeMode)
		fmt.Fprintf(out, "  Queues   %d in hardware, %s\n", d.HardwareQueues, queuesOrigin(d))
		fmt.Fprintf(out, "  Mode     %s (driver flag: %s), %s\n", d.Mode, d.DriverMode, modeOrigin(d))
	}
	printWarnings(out, r)
	fmt.Fprintln(out, "\n"+perProcessNote)
}

func modeOrigin(d deviceReport) string {
	switch {
	case d.Rule == "":
		return "because no rule covers it"
	case d.RuleIsEnvironment:
		return fmt.Sprintf("by rule %q in CUDACTX_SYNC or from \"cudactx run\"", d.Rule)
	default:
		return fmt.Sprintf("by rule %q in --sync", d.Rule)
	}
}

// queuesOrigin says where a device's number of queues comes from.
func queuesOrigin(d deviceReport) string {
	switch {
	case check.RequestedQueues() > 0:
		return "by " + envQueues
	case d.MPS:
		return "the default under MPS"
	default:
		return "the default"
	}
}
