package live

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Set gives a request to the workers of some IDs, by writing a byte or two into their pages.
// A process or device that cannot follow is an error, and does not keep the others from being switched.
func Set(ids []PID, r Request) (switches []Switch, err error) {
	var failures []error
	in := newSwitchingInspector()
	for _, pid := range in.workers(ids) {
		p, err := in.inspect(pid)
		if err != nil {
			failures = append(failures, pid.failure(err))
			continue
		}
		s, left, err := p.set(r)
		p.close()
		if s != nil {
			switches = append(switches, *s)
		}
		for _, d := range left {
			failures = append(failures, pid.failure(fmt.Errorf("device %d is left in mode %s, since only one that was "+
				"started in adaptive or block can be switched", d.Ordinal, d.Own)))
		}
		if err != nil {
			failures = append(failures, pid.failure(err))
		}
	}
	return switches, errors.Join(failures...)
}

// SetAll gives a request to every process that the user may switch. It passes over those whose waits
// the shim leaves alone. One whose waits may sleep, and that it cannot reach, is an error.
func SetAll(r Request) (o Outcome, err error) {
	w := newWatcher()
	defer w.Close()
	w.inspector.read = openForWriting
	jobs, _, err := w.refresh() // the first time, none is retired
	if err != nil {
		return o, err
	}
	slices.SortFunc(jobs, func(a, b *watched) int { return cmp.Compare(a.profile.pid, b.profile.pid) })
	var failures []error
	for _, p := range jobs {
		j := p.profile.job
		if j.state == "" && j.gpuUse() == usedNoGPU {
			o.NotStarted = append(o.NotStarted, j.pid)
			continue
		}
		if unreachable := j.hasShim() && j.state == counters.Unknown; !unreachable && !j.followsRequests() {
			continue
		}
		s, _, err := j.set(r)
		if s != nil {
			o.Switches = append(o.Switches, *s)
		}
		if err != nil && !hasEnded(err) {
			failures = append(failures, j.pid.failure(err))
		}
	}
	o.Unseen = w.unseen()
	return o, errors.Join(failures...)
}

// newSwitchingInspector is for processes that the user has named, and means to switch.
func newSwitchingInspector() *inspector {
	in := newInspector()
	in.read, in.triesAll = openForWriting, true
	return in
}

// openForWriting returns a profile that holds the job alone. It writes nothing, so a
// process that answers after an inspector has given up on it is not switched.
func openForWriting(pid PID) (*profile, error) {
	j, err := openJob(pid, readWrite)
	if err != nil {
		return nil, err
	}
	return &profile{job: j}, nil
}

// set returns no switch if it wrote nothing. left is the devices that do not do as asked.
func (j *job) set(r Request) (s *Switch, left []counters.Device, err error) {
	if err := j.whyNotSwitchable(); err != nil {
		return nil, nil, err
	}
	before := j.page.setting()
	for _, d := range before.Devices {
		if !d.Switchable() && (r.Mode != 0 && d.Own != r.Mode || r.Queries == counters.QueriesSleep) {
			left = append(left, d)
		}
	}
	if len(left) == len(before.Devices) {
		return nil, left, nil
	}
	if r.Mode != 0 {
		j.page.RequestedMode = uint8(r.Mode)
	}
	if r.Queries != 0 {
		j.page.RequestedQueries = r.Queries
	}
	return &Switch{j.pid, before, j.page.setting()}, left, nil
}

func (p *page) setting() Setting { return Setting{p.UsedDevices(), p.QueriesInForce()} }

func (j *job) followsRequests() bool {
	return j.whyNotSwitchable() == nil && slices.ContainsFunc(j.page.UsedDevices(), counters.Device.Switchable)
}

func (j *job) whyNotSwitchable() error {
	if _, err := j.currentStat(); err != nil {
		return err
	}
	switch {
	case !j.hasShim() && j.state == counters.Unknown && !isRefusal(j.cause):
		return errors.New("there is no shim in it to switch")
	case j.cause != nil:
		return j.cause
	case j.state != "":
		return fmt.Errorf("there is no shim in it to switch. %s", j.state.Sentence())
	case j.ownsPage() && j.page.FlagOnly():
		return errors.New("the shim could not redirect its driver, so only a restart can change its mode")
	case !j.ownsPage() || len(j.page.UsedDevices()) == 0:
		return errors.New("it has not used a GPU yet, so it has no mode to switch")
	default:
		return nil
	}
}
