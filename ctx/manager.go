package cudactx

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// Manager applies a policy to the GPUs and hands out their primary contexts.
// Make one with [Open]. It is safe for concurrent use.
//
// Primary contexts belong to the whole process, so a manager shares them with
// other libraries and other managers. The mode set last is the one in force.
type Manager struct {
	config
	id      managerID
	env     flags.Policy
	devices []*device

	changing  sync.Mutex // one change of policy at a time
	closeOnce sync.Once

	mu       sync.Mutex // never held across a driver call
	closed   bool
	program  program
	contexts map[*Context]struct{}
}

// Driver returns the driver that the manager uses. It outlives the manager.
func (m *Manager) Driver() *cuda.Driver { return m.driver }

// Find returns the ordinals of the devices that a selector picks, in order; see
// [flags.ParseSelector]. It makes no driver call.
func (m *Manager) Find(selector string) ([]int, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	parsed, err := flags.ParseSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	picked, err := parsed.Select(m.descriptions())
	if err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	ordinals := make([]int, len(picked))
	for i, d := range picked {
		ordinals[i] = d.Ordinal
	}
	return ordinals, nil
}

func (m *Manager) descriptions() []flags.Device {
	all := make([]flags.Device, len(m.devices))
	for i, d := range m.devices {
		all[i] = flags.Device{
			Ordinal: i, Name: d.info.Name, UUID: d.info.UUID, PCIAddress: d.info.PCIAddress, Integrated: d.info.Integrated,
		}
	}
	return all
}

func (m *Manager) deviceAt(ordinal int) (*device, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= len(m.devices) {
		return nil, &DeviceError{ordinal, fmt.Errorf("%w: the ordinals are 0 to %d", cuda.ErrorInvalidDevice, len(m.devices)-1)}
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
// If ctx ends while the driver is resetting, the reset still completes.
func (m *Manager) Reset(ctx context.Context, ordinal int) error {
	d, err := m.deviceAt(ordinal)
	if err != nil {
		return err
	}
	return d.wrap(deadline.Do(ctx, func() error { return d.inTurn(ctx, d.reset) }))
}

// Close releases every context that the manager still holds, as
// [Context.Release] does. The modes stay as they are. A second Close returns nil.
func (m *Manager) Close() (err error) {
	m.closeOnce.Do(func() {
		m.mu.Lock()
		m.closed = true
		contexts := slices.Collect(maps.Keys(m.contexts))
		m.mu.Unlock()
		err = releaseAll(contexts)
	})
	return err
}

func releaseAll(contexts []*Context) error {
	slices.SortFunc(contexts, func(a, b *Context) int { return a.Ordinal() - b.Ordinal() })
	return doEach(contexts, (*Context).Release)
}
