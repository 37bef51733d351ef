package cudactx

import (
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/control"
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
	// Requested is the mode that "cudactx set" has put in the place of a wanted block or adaptive, for
	// all waits, or Keep. It is in force until the next Apply, Reapply or SetMode, and Actual shows it.
	Requested flags.Mode
	// Drifted is true if the mode in force is not what Wanted asks for; see [Manager.Reapply].
	Drifted bool

	// Shim says whether the driver's own waits go through the shim, and if not, why.
	Shim ShimStatus

	// Active is true if the primary context exists, whoever created it.
	Active bool
	// Held is true if this manager has it retained.
	Held bool
	// WasReset is true if other code has reset it since this manager last retained it.
	WasReset bool

	// OldestWork is the age of the oldest work that has not finished, of all that this manager has
	// marked or waited for, or 0. It goes on growing after every wait has timed out, so a health
	// check can see a hung kernel.
	OldestWork time.Duration

	// Err is a [*DeviceError] if the device cannot be read, has faulted, or failed
	// in the manager's latest operation on it. A caller's deadline is no failure of
	// the device, unless [WithHealthyDevices] left the device out for missing it. A
	// fault stays here after the release, until a reset or a healthy new context.
	Err error
}

// Status reads every device, in ordinal order, and creates no context. A device
// that fails, or does not answer within a second, has an Err in its entry; the
// error returned is only ever [ErrClosed].
//
// While a last release or a reset waits for a device's work, which may take any time,
// its entry shows what was seen last.
func (m *Manager) Status() ([]Status, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	all := make([]Status, len(m.devices))
	shim, requested := m.shimStatus(), control.In(m.each.Driver).Waits().Request()
	inParallel(m.devices, func(ordinal int, d *device) error {
		s := d.Status()
		all[ordinal] = Status{
			Ordinal: ordinal, DeviceInfo: d.Info(),
			Wanted: s.Wanted.Mode, Rule: s.Wanted.Rule, FromEnvironment: s.Wanted.FromEnvironment,
			Actual: s.Actual, Drifted: s.Drifted, Shim: shim,
			Active: s.Active, Held: s.Held, WasReset: s.WasReset, Err: d.wrap(s.Err),
			OldestWork: d.oldestWork(),
		}
		all[ordinal].addRequest(requested)
		return nil
	})
	return all, nil
}

// addRequest shows what "cudactx set" has asked for, if that concerns the device. It changes no flag of the driver's.
func (s *Status) addRequest(requested flags.Mode) {
	if requested == flags.Keep || styleOf(s.Wanted).Polls() {
		return
	}
	s.Requested = requested
	s.Drifted = s.Drifted || (s.Wanted != flags.Keep && s.Wanted != requested)
	if requested == flags.Spin && s.Actual == flags.Block && s.Shim.Active {
		s.Actual = flags.Spin
	}
}
