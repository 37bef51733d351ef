package cudactx

import (
	"cmp"
	"context"
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// Status is a snapshot of one device, as a plain value.
type Status struct {
	// Ordinal is the device's number, after CUDA_VISIBLE_DEVICES.
	Ordinal int
	// DeviceInfo is zero for a device that would not identify itself.
	cuda.DeviceInfo

	// Wanted is the mode that the policy gives the device.
	Wanted flags.Mode
	// Rule is the text of the deciding rule, or empty if none covers the device.
	Rule string
	// FromEnvironment is true if that rule is in CUDACTX_SYNC.
	FromEnvironment bool
	// Actual is the driver's mode, however it was set: Auto, Spin, Yield or Block.
	// Adaptive shows as Block. It is Keep if the device could not be read.
	Actual flags.Mode
	// Drifted is true if Actual is not what Wanted asks for; see [Manager.Reapply].
	Drifted bool

	// Active is true if the primary context exists, whoever created it.
	Active bool
	// Held is true if this manager has it retained.
	Held bool
	// WasReset is true if other code has reset it since this manager last retained it.
	WasReset bool

	// Err is a [*DeviceError] if the device cannot be read, has faulted, or failed
	// in the manager's latest operation on it.
	Err error
}

// Status reads every device, in ordinal order, and creates no context. A device
// that fails, or does not answer within a second, has an Err in its entry; the
// error returned is only ever [ErrClosed].
func (m *Manager) Status() ([]Status, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusPatience)
	defer cancel()
	all, _ := onEach(m.devices, func(d *device) (Status, error) { return d.status(ctx), nil })
	return all, nil
}

func (d *device) status(ctx context.Context) Status {
	var s Status
	err := deadline.NoAnswer(context.DeadlineExceeded)
	if !d.turn.heldLongerThan(statusPatience) {
		s, err = deadline.Within(ctx, func() (s Status, err error) {
			err = d.inTurn(ctx, func() error { return d.read(&s) })
			return s, err
		}, nil)
	}
	if s.Actual == flags.Keep {
		d.describeWish(&s)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s.Ordinal, s.DeviceInfo, s.Held = d.ordinal, d.info, d.activations > 0
	s.Err = d.wrap(cmp.Or(err, d.lastErr))
	return s
}

func (d *device) describeWish(s *Status) {
	w := d.wish.Load()
	s.Wanted, s.Rule, s.FromEnvironment = w.Mode, w.Rule, w.fromEnv
}

// read needs the turn, so that a change of mode is never seen half done.
func (d *device) read(s *Status) error {
	state, err := d.inspect()
	if err != nil {
		return err
	}
	d.describeWish(s)
	s.Active, s.Actual = state.active, state.inForce.Mode()
	s.Drifted = state.inForce.WithMode(s.Wanted) != state.inForce
	if s.Drifted && !d.drifted {
		d.log.Warn("cudactx: mode differs from the wanted one", "wanted", s.Wanted, "actual", s.Actual)
	}
	d.drifted = s.Drifted

	held := d.held()
	s.WasReset = held != nil && errors.Is(held.alive(), ErrReset)
	return state.fault
}
