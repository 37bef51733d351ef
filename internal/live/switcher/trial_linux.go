package switcher

// This file holds a running job for "cudactx bench --pid", and switches it back and forth.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

var (
	errOtherTrial = errors.New("another trial is running on it; try again when that has ended")
	errSwitched   = errors.New(`its mode was changed during the trial, as by "cudactx set"`)
	errEnded      = errors.New("it ended during the trial")
)

// HeldJob is the workers of a running job, held for a trial. Its methods are for one goroutine.
type HeldJob struct {
	TrialJob
	workers   []*heldWorker
	placement *placement
	clock     procfs.Clock
}

type heldWorker struct {
	*finder.Process
	lease counters.Lease
	// These are as they were when the trial began.
	devices []counters.Device
	queries counters.Queries
}

// HoldForTrial takes the workers of some IDs. It leaves out those that cannot be tried, and
// fails if none is left. The job must be closed.
func HoldForTrial(ctx context.Context, f *finder.Finder, ids []live.PID) (*HeldJob, error) {
	j := &HeldJob{clock: f.Clock}
	in := newInspector(f)
	for _, pid := range in.Workers(ids) {
		w, err := openForTrial(in, pid)
		if err != nil {
			j.LeftOut = append(j.LeftOut, f.Proc(pid).Failure(err))
			continue
		}
		j.workers, j.PIDs = append(j.workers, w), append(j.PIDs, pid)
		j.Devices = append(j.Devices, sleepingDevices(w.devices)...)
		j.QueriesSleep = j.QueriesSleep || w.queries == counters.QueriesSleep
	}
	if len(j.workers) == 0 {
		return nil, errors.Join(j.LeftOut...)
	}
	var procs []procfs.Proc
	for _, w := range j.workers {
		procs = append(procs, w.Proc)
	}
	j.placement, j.SharedQuota = newPlacement(f.FS, procs), sharedQuota(f.FS, procs)
	// A trial that was killed holds the job until its request runs out.
	const retry = 50 * time.Millisecond
	err := j.Request(counters.NoTrial)
	for end := j.clock.Now().Add(counters.TrialLife + retry); err != nil && j.clock.Now().Before(end) && ctx.Err() == nil; {
		j.release()                   // or two trials that start together could each keep a part of the job from the other
		_ = j.clock.Sleep(ctx, retry) // the loop ends if the context has
		err = j.Request(counters.NoTrial)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func sleepingDevices(devices []counters.Device) []counters.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d counters.Device) bool { return !d.Switchable() || d.Mode == flags.Spin })
}

func openForTrial(in *finder.Inspector, pid live.PID) (*heldWorker, error) {
	p, err := in.Inspect(pid)
	if err != nil {
		return nil, err
	}
	if err := whyNoTrial(p); err != nil {
		p.Close()
		return nil, err
	}
	return &heldWorker{Process: p, devices: p.Page.UsedDevices(), queries: p.Page.QueriesInForce()}, nil
}

func whyNoTrial(p *finder.Process) error {
	if err := whyNotSwitchable(p); err != nil {
		return err
	}
	switch devices := p.Page.UsedDevices(); {
	case len(sleepingDevices(devices)) > 0:
		return nil
	case slices.ContainsFunc(devices, counters.Device.Switchable):
		return errors.New(`it has been switched to spin, so there is no sleep to measure; "cudactx set --sync adaptive" switches it back`)
	case slices.ContainsFunc(devices, func(d counters.Device) bool { return d.ProgramChose }):
		return errors.New("the program chose the driver's own sleep, which cudactx leaves alone, so there is nothing to measure")
	default:
		return fmt.Errorf("its mode is %s, so there is no sleep to measure; start it in adaptive or block", counters.ModeText(devices))
	}
}

func (j *HeldJob) release() {
	for _, w := range j.workers {
		w.lease.Release(w.Page.Page)
	}
}

// KeepOff moves this process to cores that the job does not use, if it may run on any. It returns
// false if the caller was on a core of the job's when it called.
func (j *HeldJob) KeepOff() (wasApart bool) { return j.placement.keepOff() }

// Close puts the job back into its own mode, and this process back on its own cores.
func (j *HeldJob) Close() {
	j.release()
	j.placement.restore()
	for _, w := range j.workers {
		w.Close()
	}
}

// Request switches all the workers, for [counters.TrialLife] or until the next request.
func (j *HeldJob) Request(request counters.Trial) error {
	now := j.clock.Now()
	for _, w := range j.workers {
		if !w.lease.Request(w.Page.Page, request, now) {
			return w.Failure(errOtherTrial)
		}
	}
	return nil
}

// Launches returns how many launches the workers have made. It is quick enough to be called in a loop.
func (j *HeldJob) Launches() (all uint64) {
	for _, w := range j.workers {
		all += w.Page.Launches()
	}
	return all
}

// LaunchesOf returns how many launches one thread has made.
func (j *HeldJob) LaunchesOf(id ThreadID) uint64 {
	return j.workers[id.Worker].Page.Slots[id.Slot].Launches.Load()
}

// Read returns the job's running totals. It fails if a worker has ended, or is no longer in the mode that is being tried.
func (j *HeldJob) Read() (p Progress, err error) {
	p.Threads = map[ThreadID]ThreadProgress{}
	for worker, w := range j.workers { // first, since the rest takes long enough for many launches
		for i := range w.Page.Slots {
			slot := &w.Page.Slots[i]
			if launches := slot.Launches.Load(); launches > 0 {
				p.Threads[ThreadID{worker, i}] = ThreadProgress{launches, slot.Waited()}
			}
		}
	}
	for _, w := range j.workers {
		stat, err := w.Stat()
		if err != nil {
			return p, w.Failure(errEnded)
		}
		now := w.Page.UsedDevices()
		if slices.ContainsFunc(w.devices, func(d counters.Device) bool { return !slices.Contains(now, d) }) || w.Page.QueriesInForce() != w.queries {
			return p, w.Failure(errSwitched)
		}
		p.CPU, p.Totals = p.CPU+stat.CPU, p.Totals.Plus(w.Page.TotalsNow())
		p.Waiting = p.Waiting || w.Page.Waiting() > 0
	}
	return p, nil
}
