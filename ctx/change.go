package cudactx

import (
	"context"
	"errors"
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// Apply replaces the program's policy, and the changes made with
// [Context.SetMode]. CUDACTX_SYNC still beats it. Devices that the new policy
// does not cover keep the flags they have, and waits under way keep their mode.
// If the policy decides any device's mode, Apply also ends what "cudactx set" has asked of the process.
//
// On an error nothing has changed. A device that has not answered five seconds
// after the call (half that under [WithHealthyDevices]) counts as failed, but a hung or
// lost one whose mode stays as it is does not.
// Changes that overlap do not wait for each other, and the one called last wins.
func (m *Manager) Apply(policy flags.Policy) error {
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	err := m.setPolicy(ctx, policy, func(c *primary.Change, ctx context.Context) error {
		if !c.Needed(ctx) {
			return nil
		}
		return c.Apply(ctx)
	})
	if err == nil && slices.ContainsFunc(m.devices, (*device).hasProgramsMode) {
		m.endRequest()
	}
	return err
}

// hasProgramsMode reports whether the program has given the device the mode that is wanted.
func (d *device) hasProgramsMode() bool {
	wanted := d.Wanted()
	return wanted.Mode != flags.Keep && !wanted.FromEnvironment
}

// endRequest takes back the mode that "cudactx set" has asked for, which would hide a change of the
// program's. There is only one request for the whole process.
func (m *Manager) endRequest() { control.In(m.each.Driver).Waits().EndRequest() }

// Reapply puts the wanted modes back after other code or "cudactx set" has changed them. It reads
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
	err := m.carryOut(ctx, change)
	if err == nil && slices.ContainsFunc(m.devices, func(d *device) bool { return d.Wanted().Mode != flags.Keep }) {
		m.endRequest()
	}
	return err
}

// SetMode changes the mode of this context's device, for every user of it, until
// the next [Manager.Apply]. If CUDACTX_SYNC covers the device, that still wins;
// [Context.Mode] tells. It touches no other device's flags. Like Apply, it ends what "cudactx set"
// has asked of the process, and it fails as Apply does.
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
	err = m.carryOut(ctx, change)
	if err == nil && c.device.hasProgramsMode() {
		m.endRequest()
	}
	return err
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
