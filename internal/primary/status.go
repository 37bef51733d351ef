package primary

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

const (
	// hungAfter is how long the driver may be silent before Status calls the device hung.
	hungAfter = time.Second
	// retainHungAfter is the same for a retain, which takes seconds on a cold GPU.
	retainHungAfter = 30 * time.Second
)

// Status has the fields of cudactx.Status that depend on the context, and that documents them.
type Status struct {
	Wanted                          Wanted
	Actual                          flags.Mode
	Drifted, Active, Held, WasReset bool
	Err                             error

	lacksBits bool // some of the manager's extra bits are not set
}

// Status reads the device, and creates no context.
func (d *Device) Status() Status {
	ctx, cancel := context.WithTimeout(context.Background(), hungAfter)
	defer cancel()
	s, err := d.read(ctx)
	if s.Actual == flags.Keep {
		s.Wanted = d.Wanted()
	}
	if err == nil && d.retainHangs() {
		err = deadline.NoAnswer(context.DeadlineExceeded)
	}
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	s.Held, s.Err = d.retains > 0, cmp.Or(err, d.fault, d.lastErr)
	return s
}

// retainHangs is true while a retain that its caller gave up on is long overdue.
// One that is still waited for may rightly take long.
func (d *Device) retainHangs() bool {
	holder := d.retainLock.Holder()
	return heldFor(holder, retainHungAfter) && holder.Err() != nil && !d.shared.mayWaitForWork()
}

func heldFor(holder *deadline.Holder, length time.Duration) bool {
	return holder != nil && time.Since(holder.Since) >= length
}

// read returns the status, without the fields that are the manager's own. While the release of a
// borrowed context keeps the state lock, it uses what that borrowing saw.
func (d *Device) read(ctx context.Context) (Status, error) {
	s, err := d.readDriver(ctx)
	if seen := d.shared.borrowed.Load(); seen != nil && errors.Is(err, context.DeadlineExceeded) {
		return d.statusOf(*seen), seen.fault
	}
	return s, err
}

// readDriver reads under the state lock. It fails at once if that has been held for long.
func (d *Device) readDriver(ctx context.Context) (Status, error) {
	if heldFor(d.shared.stateLock.Holder(), hungAfter) {
		return Status{}, deadline.NoAnswer(context.DeadlineExceeded)
	}
	return deadline.Within(ctx, func() (s Status, err error) {
		err = d.withStateLock(ctx, func() error { return d.readLocked(&s) })
		return s, err
	}, nil)
}

func (d *Device) readLocked(s *Status) error {
	state, err := d.inspectLocked()
	if err != nil {
		return err
	}
	*s = d.statusOf(state)
	if s.Drifted && !d.driftLogged {
		d.config.Log.Warn("cudactx: mode differs from the wanted one", "wanted", s.Wanted.Mode, "actual", s.Actual)
	}
	d.driftLogged = s.Drifted

	a := d.currentActivation()
	s.WasReset = a != nil && errors.Is(a.Alive(), ErrReset)
	return cmp.Or(state.fault, d.readInfoLocked())
}

func (d *Device) readInfoLocked() error {
	if d.shared.destroying.Load() { // the driver might not answer until the GPU's work has finished
		return nil
	}
	info, err := d.config.Driver.DeviceInfo(d.handle)
	if err != nil {
		return err
	}
	d.latestInfo.Store(&info)
	return nil
}

func (d *Device) statusOf(state contextState) Status {
	wanted := d.appliedWanted()
	return Status{
		Wanted: wanted, Active: state.active, Actual: state.inForce.Mode(),
		Drifted: state.inForce.WithMode(wanted.Mode) != state.inForce, lacksBits: d.config.ExtraBits&^state.inForce != 0,
	}
}

// appliedWanted is Wanted, or the manager's newer change that is in the flags but not yet
// committed. Status would otherwise show a change in progress as drift.
func (d *Device) appliedWanted() Wanted {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	for _, c := range slices.Backward(d.shared.changes.changes) {
		if c.device == d && c.order > d.wantedOrder && c.state != proposed {
			return c.wanted
		}
	}
	return d.Wanted()
}
