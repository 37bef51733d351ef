package switcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Set gives a request to the workers of some IDs, by writing a byte or two into their pages.
// A process or device that cannot follow is an error, and does not keep the others from being switched.
func Set(f *finder.Finder, ids []live.PID, r Request) (switches []Switch, err error) {
	var failures []error
	in := newInspector(f)
	for _, pid := range in.Workers(ids) {
		p, err := in.Inspect(pid)
		if err != nil {
			failures = append(failures, f.Proc(pid).Failure(err))
			continue
		}
		s, left, err := set(p, r)
		p.Close()
		if s != nil {
			switches = append(switches, *s)
		}
		for _, d := range left {
			failures = append(failures, f.Proc(pid).Failure(fmt.Errorf("device %d is left in mode %s, since only one that was "+
				"started in adaptive or block can be switched", d.Ordinal, d.Own)))
		}
		if err != nil {
			failures = append(failures, f.Proc(pid).Failure(err))
		}
	}
	return switches, errors.Join(failures...)
}

// SetAll gives a request to every process that the user may switch. It passes over those whose waits
// the shim leaves alone. One whose waits may sleep, and that it cannot reach, is an error.
func SetAll(f *finder.Finder, r Request) (o Outcome, err error) {
	tracker := f.NewTracker()
	defer tracker.Close()
	tracker.Inspector.Open = finder.OpenForWriting
	entries, _, err := tracker.Refresh() // the first time, none is retired
	if err != nil {
		return o, err
	}
	slices.SortFunc(entries, func(a, b *finder.Entry) int { return cmp.Compare(a.Process.PID, b.Process.PID) })
	var failures []error
	for _, e := range entries {
		p := e.Process
		if p.NotStarted() {
			o.NotStarted = append(o.NotStarted, p.PID)
			continue
		}
		if unreachable := p.HasShim() && p.State == counters.Unknown; !unreachable && !followsRequests(p) {
			continue
		}
		s, _, err := set(p, r)
		if s != nil {
			o.Switches = append(o.Switches, *s)
		}
		if err != nil && !procfs.HasEnded(err) {
			failures = append(failures, p.Failure(err))
		}
	}
	o.Unseen = tracker.Unseen()
	return o, errors.Join(failures...)
}

// newInspector returns an inspector for processes that the user has named, and means to switch.
func newInspector(f *finder.Finder) *finder.Inspector {
	in := f.NewInspector()
	in.Open, in.TriesAll = finder.OpenForWriting, true
	return in
}

// set writes a request into a process's page. It returns no switch if it wrote nothing.
// left is the devices that do not do as asked.
func set(p *finder.Process, r Request) (s *Switch, left []counters.Device, err error) {
	if err := whyNotSwitchable(p); err != nil {
		return nil, nil, err
	}
	before := settingOf(p.Page)
	for _, d := range before.Devices {
		asksForChange := r.Mode != 0 && d.Own != r.Mode || r.Queries == counters.QueriesSleep
		if asksForChange && !d.Switchable() {
			left = append(left, d)
		}
	}
	if len(left) == len(before.Devices) {
		return nil, left, nil
	}
	if r.Mode != 0 {
		p.Page.RequestedMode = uint8(r.Mode)
	}
	if r.Queries != 0 {
		p.Page.RequestedQueries = r.Queries
	}
	return &Switch{p.PID, before, settingOf(p.Page)}, left, nil
}

func settingOf(p *procfs.Page) Setting { return Setting{p.UsedDevices(), p.QueriesInForce()} }

func followsRequests(p *finder.Process) bool {
	return whyNotSwitchable(p) == nil && slices.ContainsFunc(p.Page.UsedDevices(), counters.Device.Switchable)
}

func whyNotSwitchable(p *finder.Process) error {
	if _, err := p.Stat(); err != nil {
		return err
	}
	switch {
	case !p.HasShim() && p.State == counters.Unknown && !procfs.IsRefusal(p.Cause):
		return errors.New("there is no shim in it to switch")
	case p.Cause != nil:
		return p.Cause
	case p.State != "":
		return fmt.Errorf("there is no shim in it to switch. %s", p.State.Sentence())
	case p.OwnsPage() && p.Page.FlagOnly():
		return errors.New("the shim could not redirect its driver, so only a restart can change its mode")
	case !p.OwnsPage() || len(p.Page.UsedDevices()) == 0:
		return errors.New("it has not used a GPU yet, so it has no mode to switch")
	default:
		return nil
	}
}
