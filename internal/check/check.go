// Package check has the steps of "cudactx check": it tries each device, and then a wait under the shim,
// and divides the time so that what hangs is named before the deadline. It also finds what
// "cudactx info" warns of.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/deadline"
)

// Plan says which devices are tried, and how.
type Plan struct {
	// Selector picks the devices, and Ordinals is what it has been found to pick.
	Selector string
	Ordinals []int
	// Kernel is the length of the kernel for which the waits' CPU use is measured.
	Kernel time.Duration
	// Root is as for [Statuses].
	Root fs.FS
}

// Outcome is what trying the devices found.
type Outcome struct {
	// All is every device, and Tried those of the plan, each with its failure in Err.
	All, Tried []cudactx.Status
	// CPU has the figures of the devices that worked, by their ordinals. Unmeasured says that some could not be measured.
	CPU        map[int]*bench.WaitCPU
	Unmeasured bool
	// Err is the devices' failures, or else one that belongs to none of them.
	Err error
}

// Devices retains the plan's devices, runs a kernel on each and reads its mode back. ctx must have a deadline.
func Devices(ctx context.Context, manager *cudactx.Manager, plan Plan) (*Outcome, error) {
	// Each step keeps time back for the next, so that one hung device does not hide the others.
	retaining, cancel := halfTheTime(ctx)
	defer cancel()
	gpus, retainErr := manager.RetainSelected(retaining, plan.Selector)
	trying, cancel := halfTheTime(ctx)
	defer cancel()
	probes := bench.TryDevices(trying, manager, gpus)

	all, err := Statuses(manager, plan.Root)
	if err != nil {
		return nil, err
	}
	o := &Outcome{All: all, CPU: map[int]*bench.WaitCPU{}}
	o.Unmeasured = !probes.MeasureCPU(ctx, all, plan.Kernel) && ctx.Err() == nil
	var failures []error
	for _, s := range all {
		if !slices.Contains(plan.Ordinals, s.Ordinal) {
			continue
		}
		if failure := failureOf(s, probes[s.Ordinal], retainErr); failure != nil && s.Err == nil {
			s.Err = &cudactx.DeviceError{Ordinal: s.Ordinal, Err: failure}
		}
		if p := probes[s.Ordinal]; p != nil && p.Err == nil {
			o.CPU[s.Ordinal] = p.CPU
		}
		o.Tried, failures = append(o.Tried, s), append(failures, s.Err)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		failures = append(failures, ctx.Err())
	}
	o.Err = cmp.Or(errors.Join(failures...), retainErr)
	return o, nil
}

// failureOf returns what went wrong with a device, or nil. The probe is nil for a device that was not retained.
func failureOf(s cudactx.Status, probe *bench.Probe, retainErr error) error {
	switch {
	case probe != nil && probe.Err == nil && s.Drifted:
		return fmt.Errorf("the mode reads back as %s, not %s", s.Actual, s.Wanted)
	case probe != nil:
		return probe.Err
	case retainErr == nil: // the healthy devices carried on, which they do only past a deadline
		return deadline.NoAnswer(context.DeadlineExceeded)
	case errors.Is(retainErr, context.Canceled):
		return cmp.Or(partFor(s.Ordinal, retainErr), context.Canceled)
	default:
		return cmp.Or(partFor(s.Ordinal, retainErr), retainErr)
	}
}

// partFor returns what an error of several devices says about one, or nil.
func partFor(ordinal int, err error) error {
	var failure *cudactx.DeviceError
	if errors.As(err, &failure) && failure.Ordinal == ordinal {
		return failure.Err
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			if found := partFor(ordinal, part); found != nil {
				return found
			}
		}
	}
	return nil
}

// halfTheTime returns a context that ends half-way to ctx's deadline.
func halfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	end, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(end)/2)
}

// Release closes the manager, unless the time has run out: then a device hangs, and so would its release.
func Release(ctx context.Context, manager *cudactx.Manager) error {
	if ctx.Err() != nil {
		return nil
	}
	return deadline.Do(ctx, manager.Close)
}

// Shim is [bench.CheckShim], if there is time for that. It must come after [Release], since a GPU in
// exclusive mode takes only one process. elapsed is how long the check has taken.
func Shim(ctx context.Context, elapsed time.Duration, args ...string) (*bench.ShimCheck, error) {
	// The new process starts the driver and a device again. With this much more time, running
	// out of it means a hang, and not a --timeout that is too short.
	const margin = 5 * time.Second
	if end, _ := ctx.Deadline(); time.Until(end) < elapsed+margin {
		return &bench.ShimCheck{Skipped: "--timeout left too little time"}, nil
	}
	return bench.CheckShim(ctx, args...)
}
