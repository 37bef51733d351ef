package cudactx

import (
	"context"
	"errors"
	"slices"
)

// Retain returns a device's primary context, with the wanted mode in force. The
// first retain in the process creates the context, which takes about 100 ms and
// 500 MiB of GPU memory. No other device is touched. It fails on a context that
// has faulted, and waits for a last release or a reset that is under way.
//
// The caller owns the result, and releases it; each call returns a Context of its
// own. If ctx ends first, Retain returns at once, and a retain that the driver
// finishes later is released.
func (m *Manager) Retain(ctx context.Context, ordinal int) (*Context, error) {
	d, err := m.deviceAt(ctx, ordinal)
	if err != nil {
		return nil, err
	}
	c, err := m.retain(ctx, d)
	return c, d.wrap(err)
}

// RetainAll retains every device, in parallel, and returns the contexts in
// ordinal order. If any fails, nothing stays retained. Under
// [WithHealthyDevices] it leaves those out instead, so use [Context.Ordinal].
func (m *Manager) RetainAll(ctx context.Context) ([]*Context, error) {
	return m.RetainSelected(ctx, "all")
}

// RetainSelected is [Manager.RetainAll] for the devices that a selector picks. A
// pattern that picks none gives no contexts and no error.
func (m *Manager) RetainSelected(ctx context.Context, selector string) ([]*Context, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	ordinals, err := m.Find(selector)
	if err != nil {
		return nil, err
	}
	devices := make([]*device, len(ordinals))
	for i, ordinal := range ordinals {
		devices[i] = m.devices[ordinal]
	}
	contexts := make([]*Context, len(devices))
	errs := inParallel(devices, func(i int, d *device) (err error) {
		contexts[i], err = m.retain(ctx, d)
		return err
	})
	contexts = slices.DeleteFunc(contexts, func(c *Context) bool { return c == nil })
	if err := m.combine(devices, errs); err != nil {
		return nil, errors.Join(err, rollBack(ctx, func() error { return releaseAll(contexts) }))
	}
	return contexts, nil
}

func (m *Manager) retain(ctx context.Context, d *device) (*Context, error) {
	a, err := d.Retain(ctx, func() error { return m.connectPeers(ctx, d) })
	if err != nil {
		return nil, err
	}
	c := newContext(m, d, a)
	if err := m.register(c); err != nil {
		return nil, errors.Join(err, rollBack(ctx, a.Release))
	}
	return c, nil
}

// register adds a context to those that Close releases. It fails if Close has begun.
func (m *Manager) register(c *Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	m.contexts[c] = struct{}{}
	return nil
}

// unregister takes the outcome of the context's release.
func (m *Manager) unregister(c *Context, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.contexts, c)
	if m.shutDown && err != nil {
		m.shutdownErrs = append(m.shutdownErrs, c.device.wrap(err))
	}
}
