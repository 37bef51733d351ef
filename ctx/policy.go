package cudactx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// program is the program's side of the policy.
type program struct {
	base      flags.Policy
	overrides map[int]flags.Policy // from Context.SetMode, by ordinal; never changed in place
}

func (p program) policy() flags.Policy {
	policy := p.base
	for _, ordinal := range slices.Sorted(maps.Keys(p.overrides)) {
		policy = policy.Merge(p.overrides[ordinal])
	}
	return policy
}

// wish is the mode wanted for a device, and who wants it.
type wish struct {
	flags.Choice
	fromEnv bool
}

// Apply replaces the program's policy, and the changes made with
// [Context.SetMode]. CUDACTX_SYNC still beats it. Devices that the new policy
// does not cover keep the flags they have, and waits under way keep their mode.
//
// On an error nothing has changed. A device that does not answer within five
// seconds counts as failed.
func (m *Manager) Apply(policy flags.Policy) error {
	return m.change(m.devices, func(program) program { return program{base: policy} })
}

// Reapply puts the wanted modes back after other code has changed them. It fails
// as [Manager.Apply] does.
func (m *Manager) Reapply() error {
	return m.change(m.devices, func(p program) program { return p })
}

// SetMode changes the mode of this context's device, for every user of it, until
// the next [Manager.Apply]. If CUDACTX_SYNC covers the device, that still wins;
// [Context.Mode] tells.
func (c *Context) SetMode(mode flags.Mode) error {
	if c.released() {
		return ErrReleased
	}
	d := c.device
	rule, err := ruleFor(strconv.Itoa(d.ordinal)+"=", mode)
	if err != nil {
		return d.wrap(err)
	}
	return d.manager.change([]*device{d}, func(p program) program {
		overrides := map[int]flags.Policy{}
		maps.Copy(overrides, p.overrides)
		overrides[d.ordinal] = rule
		return program{p.base, overrides}
	})
}

// Policy returns the policy in effect: the program's, under CUDACTX_SYNC. To give
// it to a worker process that sees the same devices, put "CUDACTX_SYNC=" and its
// text in the worker's environment.
func (m *Manager) Policy() flags.Policy {
	if _, coversAll := m.env.Default(); coversAll {
		return m.env
	}
	return m.currentProgram().policy().Merge(m.env)
}

func (m *Manager) currentProgram() program {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.program
}

func (m *Manager) change(devices []*device, edit func(program) program) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	if err := m.checkOpen(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), changePatience)
	defer cancel()
	return m.adopt(ctx, edit(m.currentProgram()), devices)
}

// adopt makes p the program's policy, and sets the flags of the given devices.
func (m *Manager) adopt(ctx context.Context, p program, devices []*device) error {
	wishes, err := m.resolve(p.policy())
	if err != nil {
		return fmt.Errorf("cudactx: %w", err)
	}
	step, cancel := m.stepContext(ctx)
	defer cancel()
	undos, errs := onEach(devices, func(d *device) (undo, error) {
		return deadline.Within(step, func() (undo, error) { return d.adopt(step, wishes[d.ordinal]) }, func(u undo) { _ = u() })
	})
	if err := m.verdict(devices, errs); err != nil {
		undos = slices.DeleteFunc(undos, func(u undo) bool { return u == nil })
		return errors.Join(err, rollBack(ctx, func() error { return doEach(undos, func(u undo) error { return u() }) }))
	}
	for i, d := range devices {
		if errs[i] != nil { // it gets the mode at its next retain
			w := wishes[d.ordinal]
			d.wish.Store(&w)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.program = p
	return nil
}

func (m *Manager) resolve(policy flags.Policy) ([]wish, error) {
	devices := m.descriptions()
	ofProgram, err := policy.Resolve(devices)
	if err != nil {
		return nil, err
	}
	ofEnv, err := m.env.Resolve(devices)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envSync, err)
	}
	wishes := make([]wish, len(devices))
	for i := range wishes {
		if wishes[i] = (wish{ofEnv[i], true}); ofEnv[i].Rule == "" {
			wishes[i] = wish{ofProgram[i], false}
		}
	}
	return wishes, nil
}
