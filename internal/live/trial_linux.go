package live

// This file holds a running job for "cudactx bench --pid", and switches it back and forth.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

var (
	errOtherTrial = errors.New("another trial is running on it; try again when that has ended")
	errSwitched   = errors.New(`its mode was changed during the trial, as by "cudactx set"`)
	errEnded      = errors.New("it ended during the trial")
)

// Subject is the workers of a running job, held for a trial. Its methods are for one goroutine.
type Subject struct {
	TrialJob
	workers []*heldWorker
	seat    *seat
}

type heldWorker struct {
	*job
	lease counters.Lease
	// These are as they were when the trial began.
	devices []counters.Device
	queries counters.Queries
}

// HoldForTrial takes the workers of some IDs. It leaves out those that cannot be tried, and
// fails if none is left. The subject must be closed.
func HoldForTrial(ctx context.Context, ids []PID) (*Subject, error) {
	s := new(Subject)
	in := newSwitchingInspector()
	for _, pid := range in.workers(ids) {
		w, err := openForTrial(in, pid)
		if err != nil {
			s.LeftOut = append(s.LeftOut, pid.failure(err))
			continue
		}
		s.workers, s.PIDs = append(s.workers, w), append(s.PIDs, pid)
		s.Devices = append(s.Devices, sleepingDevices(w.devices)...)
		s.QueriesSleep = s.QueriesSleep || w.queries == counters.QueriesSleep
	}
	if len(s.workers) == 0 {
		return nil, errors.Join(s.LeftOut...)
	}
	var jobs []*job
	for _, w := range s.workers {
		jobs = append(jobs, w.job)
	}
	s.seat, s.SharedQuota = newSeat(jobs), sharedQuota(jobs)
	// A trial that was killed holds the job until its request runs out.
	const retry = 50 * time.Millisecond
	err := s.Request(counters.NoTrial)
	for end := time.Now().Add(counters.TrialLife + retry); err != nil && time.Now().Before(end) && ctx.Err() == nil; {
		s.release() // or two trials that start together could each keep a part of the job from the other
		time.Sleep(retry)
		err = s.Request(counters.NoTrial)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func sleepingDevices(devices []counters.Device) []counters.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d counters.Device) bool { return !d.Switchable() || d.Mode == flags.Spin })
}

func openForTrial(in *inspector, pid PID) (*heldWorker, error) {
	p, err := in.inspect(pid)
	if err != nil {
		return nil, err
	}
	j := p.job
	if err := j.whyNoTrial(); err != nil {
		j.close()
		return nil, err
	}
	return &heldWorker{job: j, devices: j.page.UsedDevices(), queries: j.page.QueriesInForce()}, nil
}

func (j *job) whyNoTrial() error {
	if err := j.whyNotSwitchable(); err != nil {
		return err
	}
	switch devices := j.page.UsedDevices(); {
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

func (s *Subject) release() {
	for _, w := range s.workers {
		w.lease.Release(w.page.Page)
	}
}

// KeepOff moves this process to cores that the job does not use, if it may run on any. It returns
// false if the caller was on a core of the job's when it called.
func (s *Subject) KeepOff() (wasApart bool) { return s.seat.keepOff() }

// Close puts the job back into its own mode, and this process back on its own cores.
func (s *Subject) Close() {
	s.release()
	s.seat.leave()
	for _, w := range s.workers {
		w.close()
	}
}

// Request switches all the workers, for [counters.TrialLife] or until the next request.
func (s *Subject) Request(request counters.Trial) error {
	now := time.Now()
	for _, w := range s.workers {
		if !w.lease.Request(w.page.Page, request, now) {
			return w.pid.failure(errOtherTrial)
		}
	}
	return nil
}

// Launches returns how many the workers have made. It is quick enough to be called in a loop.
func (s *Subject) Launches() (all uint64) {
	for _, w := range s.workers {
		all += w.page.Launches()
	}
	return all
}

// LaunchesOf returns how many one thread has made.
func (s *Subject) LaunchesOf(id ThreadID) uint64 {
	return s.workers[id.Worker].page.Slots[id.Slot].Launches.Load()
}

// Read fails if a worker has ended, or is no longer in the mode that is being tried.
func (s *Subject) Read() (p Progress, err error) {
	p.Threads = map[ThreadID]ThreadProgress{}
	for worker, w := range s.workers { // first, since the rest takes long enough for many launches
		for i := range w.page.Slots {
			slot := &w.page.Slots[i]
			if launches := slot.Launches.Load(); launches > 0 {
				p.Threads[ThreadID{worker, i}] = ThreadProgress{launches, slot.Waited()}
			}
		}
	}
	for _, w := range s.workers {
		stat, err := w.currentStat()
		if err != nil {
			return p, w.pid.failure(errEnded)
		}
		now := w.page.UsedDevices()
		if slices.ContainsFunc(w.devices, func(d counters.Device) bool { return !slices.Contains(now, d) }) || w.page.QueriesInForce() != w.queries {
			return p, w.pid.failure(errSwitched)
		}
		p.CPU, p.Totals = p.CPU+stat.cpu, p.Totals.Plus(w.page.totals())
		p.Waiting = p.Waiting || w.page.OldestWait(w.page.now()) > 0
	}
	return p, nil
}
