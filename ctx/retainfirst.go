package cudactx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// RetainFirst is [Manager.Retain] for the first usable device among those that a list of
// selectors picks. It tries them one at a time, in the order written: "2,sm_90+,all" is
// device 2, then the others of compute capability 9.0 or later, and then the rest.
//
// It passes over a device that is taken, full, prohibited or lost. Any other failure ends the
// search, since the next device would fail too. Under [WithHealthyDevices] it passes over every
// failure, and over a device that hangs: each but the last gets half the time that ctx has left.
//
// If no device is left, the error has a [*DeviceError] for each one tried. If the selectors
// pick none, it is a [*flags.PolicyError].
func (m *Manager) RetainFirst(ctx context.Context, selectors string) (*Context, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	ordinals, err := m.find(selectors, flags.Selector.Candidates)
	if mistake := new(flags.PolicyError); errors.As(err, &mistake) && mistake.Selector != "" {
		return nil, errors.Join(err, m.unidentifiedBesides(nil))
	}
	if err != nil {
		return nil, err
	}
	var failures []error
	for i, ordinal := range ordinals {
		d := m.devices[ordinal]
		c, err := m.retainCandidate(ctx, d, i == len(ordinals)-1)
		if err == nil {
			return c, nil
		}
		failures = append(failures, d.wrap(err))
		if ctx.Err() != nil || !m.passesOver(err) {
			// The earlier failures are only text here, or errors.Is would take this for a lack of free devices.
			return nil, afterPassingOver(failures[i], failures[:i])
		}
		d.SetError(err) // a timeout too, since the caller may learn of it nowhere else
	}
	noneLeft := fmt.Errorf("cudactx: no device that %.200q picks is usable", selectors)
	return nil, errors.Join(noneLeft, errors.Join(failures...), m.unidentifiedBesides(ordinals))
}

// retainCandidate leaves time for the later candidates, if the manager is to outlast a hung device.
func (m *Manager) retainCandidate(ctx context.Context, d *device, last bool) (*Context, error) {
	if end, ok := ctx.Deadline(); ok && m.healthyOnly && !last {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(end)/2)
		defer cancel()
	}
	return m.retain(ctx, d)
}

// passesOver reports whether RetainFirst tries the next device after this failure.
func (m *Manager) passesOver(err error) bool {
	if errors.Is(err, ErrClosed) {
		return false
	}
	// A device that has room for a context can still be too full for the manager's limits.
	return m.healthyOnly || errors.Is(err, cuda.ErrDeviceUnavailable) || errors.Is(err, cuda.ErrorOutOfMemory)
}

// afterPassingOver adds to err the text of the failures that came before it.
func afterPassingOver(err error, passedOver []error) error {
	for _, earlier := range passedOver {
		err = fmt.Errorf("%w\n%s (passed over)", err, earlier.Error())
	}
	return err
}

// unidentifiedBesides returns the errors of the devices, other than those tried, that were lost
// before they told Open what they are. A UUID, a name or a capability may have meant one of them.
func (m *Manager) unidentifiedBesides(tried []int) error {
	var errs []error
	for ordinal, d := range m.devices {
		if !slices.Contains(tried, ordinal) {
			errs = append(errs, d.wrap(d.Unidentified()))
		}
	}
	return errors.Join(errs...)
}
