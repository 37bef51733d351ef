package cudactx

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

const (
	envSync    = "CUDACTX_SYNC"
	envLibrary = "CUDACTX_LIBRARY"
)

// SetSyncMode sets the mode of every GPU for the whole process, whether or not
// other libraries have started CUDA. It creates no context, and CUDACTX_SYNC
// overrides it. It is safe for concurrent use.
//
// The driver forgets the mode when a context's last user releases or resets it,
// and XLA overwrites the mode of a context that does not exist yet. To rule out
// both, use [Open] and retain the devices.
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
// ctx bounds Open even when the driver hangs, and has no effect afterwards. A
// failed Open has changed no device, and may be tried again. On a machine
// without a GPU, the error is [cuda.ErrNoDriver] or [cuda.ErrNoDevice].
func Open(ctx context.Context, options ...Option) (*Manager, error) {
	m := &Manager{
		config:   config{log: slog.New(slog.DiscardHandler)},
		id:       managerID(lastManagerID.Add(1)),
		contexts: map[*Context]struct{}{},
	}
	if err := m.configure(options); err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	if err := m.start(ctx); err != nil {
		return nil, fmt.Errorf("cudactx: %w", err)
	}
	if err := m.identifyDevices(ctx); err != nil {
		return nil, err
	}
	if err := m.adopt(ctx, m.program, m.devices); err != nil {
		return nil, err
	}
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
	m.program = program{base: m.policy}
	if m.ignoreEnv {
		return nil
	}
	if library := os.Getenv(envLibrary); library != "" {
		m.library = library
	}
	if m.env, err = flags.Parse(os.Getenv(envSync)); err != nil {
		return fmt.Errorf("%s: %w", envSync, err)
	}
	return nil
}

func (m *Manager) start(ctx context.Context) error {
	type started struct {
		driver *cuda.Driver
		count  int
	}
	driver := m.driver
	result, err := deadline.Within(ctx, func() (s started, err error) {
		if s.driver = driver; driver == nil {
			if s.driver, err = cuda.LoadLibrary(m.library); err != nil {
				return s, err
			}
		}
		if err = s.driver.Init(); err != nil {
			return s, err
		}
		if s.count, err = s.driver.DeviceCount(); err == nil && s.count == 0 {
			err = cuda.ErrNoDevice
		}
		return s, err
	}, nil)
	if err != nil {
		return err
	}
	m.driver = result.driver
	for ordinal := range result.count {
		m.devices = append(m.devices, newDevice(m, ordinal))
	}
	return nil
}

func (m *Manager) identifyDevices(ctx context.Context) error {
	ctx, cancel := m.stepContext(ctx)
	defer cancel()
	identities, errs := onEach(m.devices, func(d *device) (identity, error) {
		return deadline.Within(ctx, d.identify, nil)
	})
	for i, d := range m.devices {
		d.identity, d.unidentified = identities[i], errs[i]
	}
	return m.verdict(m.devices, errs)
}
