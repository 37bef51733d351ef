package cudactx

import (
	"context"
	"errors"
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
)

// Apply replaces the program's policy, and the changes made with
// [Context.SetMode]. CUDACTX_SYNC still beats it. Devices that the new policy
// does not cover keep the flags they have, and waits under way keep their mode.
//
// On an error nothing has changed. A device that has not answered five seconds
// after the call (half that under [WithHealthyDevices]) counts as failed, but a hung or
// lost one whose mode stays as it is does not.
// Changes that overlap do not wait for each other, and the one called last wins.
func (m *Manager) Apply(policy flags.Policy) error {
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	return m.setPolicy(ctx, policy, func(c *primary.Change, ctx context.Context) error {
		if !c.Needed(ctx) {
			return nil
		}
		return c.Apply(ctx)
	})
}

// Reapply puts the wanted modes back after other code has changed them. It reads
// every device that has one, and fails as [Manager.Apply] does.
func (m *Manager) Reapply() error {
	if err := m.checkOpen(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	change := modeChange{devices: m.devices, apply: (*primary.Change).ApplyIfAsked, commitLocked: func() {}}
	for _, d := range m.devices {
		change.parts = append(change.parts, d.ProposeAgain())
	}
	return m.carryOut(ctx, change)
}

// SetMode changes the mode of this context's device, for every user of it, until
// the next [Manager.Apply]. If CUDACTX_SYNC covers the device, that still wins;
// [Context.Mode] tells. It touches no other device, and fails as Apply does.
func (c *Context) SetMode(mode flags.Mode) error {
	if c.released() {
		return ErrReleased
	}
	m, ordinal := c.manager, c.Ordinal()
	rule, err := flags.Policy{}.WithRule(flags.Ordinal(ordinal), mode)
	if err != nil {
		return c.device.wrap(err)
	}
	change := modeChange{devices: []*device{c.device}, apply: (*primary.Change).Apply}
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	order, err := m.propose(ctx, &change, rule)
	if err != nil {
		return err
	}
	change.commitLocked = func() { m.overrides[ordinal].replace(rule, order) }
	return m.carryOut(ctx, change)
}

// modeChange is a change to several devices' modes, which succeeds or fails as a whole.
type modeChange struct {
	devices      []*device
	parts        []*primary.Change // one for each device
	apply        applyFunc
	commitLocked func() // records it in the manager
}

type applyFunc func(*primary.Change, context.Context) error

// setPolicy makes policy the program's.
func (m *Manager) setPolicy(ctx context.Context, policy flags.Policy, apply applyFunc) error {
	change := modeChange{devices: m.devices, apply: apply}
	order, err := m.propose(ctx, &change, policy)
	if err != nil {
		return err
	}
	m.warnOfNearMisses(policy)
	change.commitLocked = func() { m.program.replace(policy, order) }
	return m.carryOut(ctx, change)
}

// propose loads the shim if the change needs it, and fills in the change's parts. For the
// second it holds the mutex, so that all devices see overlapping changes in the same order.
func (m *Manager) propose(ctx context.Context, change *modeChange, policy flags.Policy) (primary.Order, error) {
	wanted, err := m.resolve(policy)
	if err == nil && slices.ContainsFunc(change.devices, func(d *device) bool { return wanted[d.Ordinal()].Mode == flags.Adaptive }) {
		m.loadShim(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return 0, ErrClosed
	}
	if err != nil {
		return 0, err
	}
	m.lastOrder++
	for _, d := range change.devices {
		change.parts = append(change.parts, d.Propose(wanted[d.Ordinal()], m.lastOrder))
	}
	return m.lastOrder, nil
}

// carryOut applies the parts, and then commits them all or rolls them all back.
func (m *Manager) carryOut(ctx context.Context, change modeChange) error {
	step, cancel := m.stepContext(ctx)
	defer cancel()
	errs := inParallel(change.parts, func(_ int, part *primary.Change) error { return change.apply(part, step) })
	if err := m.combine(change.devices, errs); err != nil {
		return errors.Join(err, rollBack(ctx, func() error {
			return errors.Join(inParallel(change.parts, func(i int, part *primary.Change) error {
				return change.devices[i].wrap(part.Rollback())
			})...)
		}))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, part := range change.parts {
		part.Commit()
	}
	change.commitLocked()
	return nil
}
