package cudactx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Close releases every context that the manager still holds, as [Context.Release]
// does, so it may wait for GPU work without limit. The modes stay as they are.
//
// A second Close returns nil. After [Manager.Shutdown] it does so at once, so that
// a deferred Close does not wait for what Shutdown gave up on.
func (m *Manager) Close() error {
	m.mu.Lock()
	shutDown := m.shutDown
	m.closed = true
	contexts := slices.Collect(maps.Keys(m.contexts))
	m.mu.Unlock()
	if shutDown {
		return nil
	}
	return releaseAll(contexts)
}

// Shutdown is [Manager.Close] with a deadline. It does not drain: it closes the manager and
// ends all waits at once with [ErrReleased], so let requests finish first if they should
// succeed. It then waits for the releases until ctx ends. Unlike Close it also waits for
// each [Context.Do] that is running, so do not call it inside one.
//
// If ctx ends first, the error wraps ctx's in a [*DeviceError] for each device that
// is still busy. Those releases go on, and finish if the work does. Shutdown can be
// called again to wait for them, and then returns their errors.
func (m *Manager) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	m.mu.Lock()
	m.closed, m.shutDown = true, true
	contexts := slices.Collect(maps.Keys(m.contexts))
	m.mu.Unlock()
	beginReleases(contexts)
	for _, c := range contexts {
		select {
		case <-c.gone:
		case <-ctx.Done():
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	errs := m.shutdownErrs
	m.shutdownErrs = nil
	contexts = slices.DeleteFunc(contexts, func(c *Context) bool { _, held := m.contexts[c]; return !held })
	for _, c := range slices.CompactFunc(contexts, func(a, b *Context) bool { return a.device == b.device }) {
		errs = append(errs, c.device.wrap(fmt.Errorf(
			"its release, which waits for GPU work and for Do, has not finished and goes on in the background: %w", ctx.Err())))
	}
	return errors.Join(errs...)
}

func (m *Manager) isShutDown() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.shutDown
}

// releaseAll releases the contexts in parallel. It also waits for those that someone
// else is releasing, whose errors are that caller's.
func releaseAll(contexts []*Context) error {
	begun := beginReleases(contexts)
	for _, c := range contexts {
		<-c.done
	}
	var errs []error
	for _, c := range begun {
		errs = append(errs, c.releaseErr)
	}
	return errors.Join(errs...)
}

// beginReleases sorts the contexts by ordinal, and returns those that nobody was releasing yet.
func beginReleases(contexts []*Context) (begun []*Context) {
	slices.SortFunc(contexts, func(a, b *Context) int { return a.Ordinal() - b.Ordinal() })
	for _, c := range contexts {
		first := c.beginRelease()
		if first {
			begun = append(begun, c)
			go c.finishRelease()
		}
	}
	return begun
}
