package cudactx

import (
	"context"
	"fmt"
	"os"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/shim"
)

const (
	envSync    = "CUDACTX_SYNC"
	envVisible = "CUDA_VISIBLE_DEVICES"
)

// SetSyncMode sets the mode of every GPU's primary context, whether or not other
// libraries have started CUDA. That is the context of the CUDA runtime and of what is
// built on it. One that a library creates for itself gets the mode only through the shim,
// which [flags.Adaptive] loads. SetSyncMode creates no context, and CUDACTX_SYNC
// overrides it. It is safe for concurrent use.
//
// If one GPU fails, none is changed. To carry on with the others, use [Open] with
// [WithMode] and [WithHealthyDevices].
//
// The driver forgets the mode when a context's last user releases or resets it,
// and XLA overwrites the mode of a context that does not exist yet. To rule out
// both, use Open and retain the devices.
func SetSyncMode(mode flags.Mode) error {
	m, err := Open(context.Background(), WithMode(mode))
	if err != nil {
		return err
	}
	return m.Close()
}

// Open loads and starts the driver, and applies the policy to every GPU. It
// creates no context. The caller owns the manager, and closes it.
//
// If a device is to be [flags.Adaptive], Open also loads the shim, a small C library
// that makes the driver's own waits sleep in every library of the process; see [ShimStatus].
//
// ctx bounds Open even when the driver hangs, and has no effect afterwards. A
// failed Open has changed no device, and may be tried again. On a machine
// without a GPU, the error is [cuda.ErrNoDriver] or [cuda.ErrNoDevice].
func Open(ctx context.Context, options ...Option) (*Manager, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	m := &Manager{config: defaultConfig(), contexts: map[*Context]struct{}{}}
	if err := m.configure(options); err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	if err := m.start(ctx); err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	if err := m.identifyDevices(ctx); err != nil {
		return nil, err
	}
	if err := m.inheritFromRun(); err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	if err := m.setPolicy(ctx, m.policy, (*primary.Change).Apply); err != nil {
		return nil, err
	}
	m.startedCUDA = false
	m.warnOfNearMisses(m.env)
	return m, nil
}

func (m *Manager) configure(options []Option) (err error) {
	for _, option := range options {
		if option == nil {
			continue
		}
		if err := option(&m.config); err != nil {
			return err
		}
	}
	if m.ignoreEnv {
		return nil
	}
	if library := cuda.LibraryFromEnvironment(); library != "" {
		m.library = library
	}
	if shim.Disabled() {
		m.disabled, m.each.ExtraBits = true, 0
		m.env, err = m.env.WithDefault(flags.Keep)
		return err
	}
	if m.env, err = flags.Parse(os.Getenv(envSync)); err != nil {
		return fmt.Errorf("%s: %w", envSync, err)
	}
	return nil
}

func (m *Manager) start(ctx context.Context) (err error) {
	if m.each.Driver == nil {
		if m.each.Driver, err = primary.Load(ctx, m.library); err != nil {
			return err
		}
	}
	if err := m.findShim(ctx); err != nil {
		return err
	}
	count, err := primary.Start(ctx, m.each.Driver)
	if err != nil {
		return err
	}
	if count == 0 {
		return explainOrdinals(cuda.ErrNoDevice)
	}
	m.overrides = make([]orderedPolicy, count)
	for ordinal := range count {
		m.devices = append(m.devices, newDevice(m.each, ordinal, m.observe))
	}
	return nil
}

func (m *Manager) identifyDevices(ctx context.Context) error {
	ctx, cancel := m.stepContext(ctx)
	defer cancel()
	return m.combine(m.devices, inParallel(m.devices, func(_ int, d *device) error { return d.Identify(ctx) }))
}
