package flags

import (
	"slices"
	"strings"
)

// Policy gives each device a mode: an optional default, and rules that override
// it for the devices they select. The zero value covers no device. A Policy is
// immutable; make one with [Parse], or with [Policy.WithDefault] and
// [Policy.WithRule].
type Policy struct {
	fallback    Mode
	hasFallback bool // an explicit "keep" covers every device; no default covers none
	rules       []rule
}

type rule struct {
	selector Selector
	mode     Mode
}

func (r rule) String() string { return r.selector.String() + "=" + r.mode.String() }

// Choice is what a policy says about one device.
type Choice struct {
	// Mode is [Keep] for a device that the policy does not cover.
	Mode Mode
	// Rule is the text of the deciding rule, or empty if none covers the device.
	Rule string
}

// Resolve returns one choice for each device, in the order given. The last rule
// that selects a device wins, and any rule beats the default. It fails as
// [Selector.Select] does.
func (p Policy) Resolve(devices []Device) ([]Choice, error) {
	choices := make([]Choice, len(devices))
	if p.hasFallback {
		for i := range choices {
			choices[i] = Choice{p.fallback, p.fallback.String()}
		}
	}
	for _, r := range p.rules {
		if err := r.selector.check(devices); err != nil {
			return nil, err
		}
		choice := Choice{r.mode, r.String()}
		for i, d := range devices {
			if r.selector.matches(d) {
				choices[i] = choice
			}
		}
	}
	return choices, nil
}

// Default returns the mode for devices that no rule selects, and whether the
// policy has one.
func (p Policy) Default() (Mode, bool) { return p.fallback, p.hasFallback }

// HasSelectors reports whether the policy has any rule beside its default, and so
// depends on which devices there are.
func (p Policy) HasSelectors() bool { return len(p.rules) > 0 }

// WithDefault returns p with mode as its default. If mode is none of the modes,
// it returns p as it is, and an error.
func (p Policy) WithDefault(mode Mode) (Policy, error) {
	if err := mode.check(); err != nil {
		return p, err
	}
	return p.Merge(Policy{fallback: mode, hasFallback: true}), nil
}

// WithRule returns p with one more rule, which beats the earlier ones. If mode is
// none of the modes or selector is the zero value, it returns p as it is, and an
// error.
func (p Policy) WithRule(selector Selector, mode Mode) (Policy, error) {
	if err := mode.check(); err != nil {
		return p, err
	}
	if len(selector.terms) == 0 {
		return p, errorf("the selector is missing; %s", validSelectors)
	}
	return p.Merge(Policy{rules: []rule{{selector, mode}}}), nil
}

// Merge returns a policy with the rules of p followed by those of later. The
// default is later's if it has one, and p's otherwise.
func (p Policy) Merge(later Policy) Policy {
	if later.hasFallback {
		p.fallback, p.hasFallback = later.fallback, true
	}
	p.rules = slices.Concat(p.rules, later.rules)
	return p
}

// String returns text that [Parse] reads back as the same policy.
func (p Policy) String() string {
	var parts []string
	if p.hasFallback {
		parts = append(parts, p.fallback.String())
	}
	for _, r := range p.rules {
		parts = append(parts, r.String())
	}
	return strings.Join(parts, ",")
}

// Set implements [flag.Value]: it replaces p. An error leaves p unchanged.
func (p *Policy) Set(text string) error {
	policy, err := Parse(text)
	if err == nil {
		*p = policy
	}
	return err
}

// MarshalText implements [encoding.TextMarshaler].
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. An error leaves p unchanged.
func (p *Policy) UnmarshalText(text []byte) error { return p.Set(string(text)) }
