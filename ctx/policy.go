package cudactx

import (
	"errors"
	"fmt"
	"os"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// orderedPolicy is a part of the program's policy, and the change that it came from.
type orderedPolicy struct {
	policy flags.Policy
	order  primary.Order
}

// replace does nothing if a newer change was quicker.
func (p *orderedPolicy) replace(policy flags.Policy, order primary.Order) {
	if order > p.order {
		*p = orderedPolicy{policy, order}
	}
}

// Policy returns the policy in effect: the program's, under CUDACTX_SYNC. To give
// it to a worker process that sees the same devices, put "CUDACTX_SYNC=" and its
// text in the worker's environment.
func (m *Manager) Policy() flags.Policy {
	if _, coversAll := m.env.Default(); coversAll {
		return m.env
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	policy := m.program.policy
	for _, override := range m.overrides {
		if override.order > m.program.order {
			policy = policy.Merge(override.policy)
		}
	}
	return policy.Merge(m.env)
}

// inheritFromRun makes the modes that "cudactx run" chose a part of the environment's
// policy, below CUDACTX_SYNC. Its default is no policy, and gives way to the program's.
func (m *Manager) inheritFromRun() (err error) {
	joined := control.In(m.each.Driver)
	fallback, given := joined.GivenMode("", 0)
	if _, coversAll := m.env.Default(); coversAll || m.ignoreEnv || !given {
		return nil
	}
	var inherited flags.Policy
	if fallback != flags.Keep {
		inherited, err = inherited.WithDefault(fallback)
	}
	for _, d := range m.devices {
		if mode, _ := joined.GivenMode(d.Info().UUID, d.Ordinal()); mode != fallback && err == nil {
			inherited, err = inherited.WithRule(flags.Ordinal(d.Ordinal()), mode)
		}
	}
	m.env = inherited.Merge(m.env)
	return err
}

// resolve gives each device the environment's mode, or else that of the program's policy.
func (m *Manager) resolve(policy flags.Policy) ([]primary.Wanted, error) {
	devices := m.descriptions()
	ofProgram, err := policy.Resolve(devices)
	if err != nil {
		return nil, fmt.Errorf("cudactx: %w", explainSelector(err))
	}
	ofEnv, err := m.env.Resolve(devices)
	if err != nil {
		return nil, fmt.Errorf("cudactx: %s: %w", envSync, explainSelector(err))
	}
	wanted := make([]primary.Wanted, len(devices))
	for i := range wanted {
		if ofEnv[i].Rule != "" {
			wanted[i] = primary.Wanted{Choice: ofEnv[i], FromEnvironment: true}
		} else {
			wanted[i] = primary.Wanted{Choice: ofProgram[i]}
		}
	}
	return wanted, nil
}

// warnOfNearMisses logs the name patterns that only just miss a device, which is no error.
func (m *Manager) warnOfNearMisses(policy flags.Policy) {
	for _, warning := range policy.Warnings(m.descriptions()) {
		m.each.Log.Warn("cudactx: " + warning)
	}
}

// explainSelector is explainOrdinals for a selector that does not fit the devices.
func explainSelector(err error) error {
	if mistake := new(flags.PolicyError); errors.As(err, &mistake) && mistake.Selector != "" {
		return explainOrdinals(err)
	}
	return err
}

// explainOrdinals adds the variable that hides and renumbers devices, if it is set.
// A scheduler often sets it without the user's knowledge.
func explainOrdinals(err error) error {
	if visible, set := os.LookupEnv(envVisible); set {
		return fmt.Errorf("%w\n%s is %.200q, and the devices that it leaves are numbered from 0", err, envVisible, visible)
	}
	return err
}
