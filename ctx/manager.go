package cudactx

import (
	"context"
	"fmt"
	"sync"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
)

// Manager applies a policy to the GPUs and hands out their primary contexts.
// Make one with [Open]. It is safe for concurrent use.
//
// Primary contexts belong to the whole process, so a manager shares them with
// other libraries and other managers. The mode set last is the one in force. A
// context that a library creates for itself is not a primary one, and gets the mode
// only through the shim; see [ShimStatus].
type Manager struct {
	config
	env     flags.Policy
	devices []*device

	mu        sync.Mutex // guards the following, and is never held across a driver call
	closed    bool
	shutDown  bool // by Shutdown, so that Close does not wait
	contexts  map[*Context]struct{}
	program   orderedPolicy
	overrides []orderedPolicy // from Context.SetMode, by ordinal
	lastOrder primary.Order
	// shutdownErrs are the releases that have failed since Shutdown began or last returned.
	shutdownErrs []error
}

// Driver returns the driver that the manager uses. It outlives the manager.
func (m *Manager) Driver() *cuda.Driver { return m.each.Driver }

// Find returns the ordinals of the devices that a selector picks, in order; see
// [flags.ParseSelector]. It makes no driver call.
func (m *Manager) Find(selector string) ([]int, error) {
	return m.find(selector, flags.Selector.Select)
}

// find parses a selector, and has pick apply it to the devices as Status last saw them.
func (m *Manager) find(selector string, pick func(flags.Selector, []flags.Device) ([]flags.Device, error)) ([]int, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	parsed, err := flags.ParseSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	picked, err := pick(parsed, m.describe((*device).Info))
	if err != nil {
		return nil, fmt.Errorf("cudactx: %w", explainSelector(err))
	}
	ordinals := make([]int, len(picked))
	for i, d := range picked {
		ordinals[i] = d.Ordinal
	}
	return ordinals, nil
}

// descriptions returns the devices as Open found them. Policies select among these, so that one
// which names a UUID still applies after the process has been restored onto another GPU.
func (m *Manager) descriptions() []flags.Device { return m.describe((*device).FirstInfo) }

func (m *Manager) describe(infoOf func(*device) cuda.DeviceInfo) []flags.Device {
	all := make([]flags.Device, len(m.devices))
	for i, d := range m.devices {
		info := infoOf(d)
		all[i] = flags.Device{
			Ordinal: i, Name: info.Name, UUID: info.UUID, PCIAddress: info.PCIAddress, Integrated: info.Integrated,
			ComputeMajor: info.ComputeMajor, ComputeMinor: info.ComputeMinor,
		}
	}
	return all
}

// deviceAt checks the arguments of an operation on one device.
func (m *Manager) deviceAt(ctx context.Context, ordinal int) (*device, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= len(m.devices) {
		err := fmt.Errorf("%w: the ordinals are 0 to %d", cuda.ErrorInvalidDevice, len(m.devices)-1)
		return nil, &DeviceError{ordinal, explainOrdinals(err)}
	}
	return m.devices[ordinal], nil
}

func (m *Manager) checkOpen() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	return nil
}

// Reset destroys a device's primary context, with all its memory, under every
// library that uses it, and then sets the mode again. It fails with [ErrHeld]
// while any manager in the process holds the context. It does not recover from
// [cuda.ErrRestartNeeded].
//
// The driver first waits for the work in flight. If ctx ends meanwhile, the reset
// still completes, and [Manager.Status] has its outcome.
func (m *Manager) Reset(ctx context.Context, ordinal int) error {
	d, err := m.deviceAt(ctx, ordinal)
	if err != nil {
		return err
	}
	return d.wrap(d.Reset(ctx))
}
