package oci

// Nothing runs in a container that could resolve a policy's selectors there. So ordinals, which
// count the container's GPUs and not the node's, are left to the shim, and other selectors become UUIDs.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim"
)

// maxDevices is more than one process sees, and ends a range of ordinals.
const maxDevices = 64

// These are two kinds of selector, as [flags.Policy.String] spells them.
var (
	ordinals  = regexp.MustCompile(`^[0-9]+(-[0-9]+)?$`)
	wholeUUID = regexp.MustCompile(`^(GPU|MIG)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// settings returns the settings for a container's shim.
func (o Options) settings(c Container) (settings shim.Settings, err error) {
	settings.Queries = o.Queries
	policy := o.Policy
	// The shim reads a plain mode from the variable itself, so that a script in the container can still
	// change it. It also tells the job of a mistake there.
	text := c.getenv(launch.SyncVariable)
	if own, err := flags.Parse(text); err == nil && own.String() != "" {
		policy = launch.Override(policy, own)
		settings.IgnoresSync = own.HasSelectors() || own.String() != text
	}
	settings.Modes, err = o.Modes(policy)
	return settings, err
}

// Modes returns a policy in the form that holds in any container of this node, or nil for an empty one.
func (o Options) Modes(policy flags.Policy) (*shim.Modes, error) {
	if policy.String() == "" {
		return nil, nil
	}
	modes := new(shim.Modes)
	modes.Fallback, _ = policy.Default()
	o.NodeDevices = sync.OnceValues(o.NodeDevices)
	// A policy shows its rules only as text, in which a list of selectors ends at the one with a mode.
	words := strings.Split(policy.String(), ",")
	if _, hasDefault := policy.Default(); hasDefault {
		words = words[1:]
	}
	var mode flags.Mode
	for _, word := range slices.Backward(words) {
		selector, modeText, hasMode := strings.Cut(word, "=")
		if hasMode {
			mode, _ = flags.ParseMode(modeText) // it is a policy's own text
		}
		if selector == "all" || selector == "*" { // no earlier rule matters
			modes.Fallback = mode
			break
		}
		rules, err := o.rules(selector, mode)
		if err != nil {
			return nil, err
		}
		for _, rule := range rules {
			isOverridden := slices.ContainsFunc(modes.Rules, func(later shim.Rule) bool {
				return later.UUID == rule.UUID && later.Ordinal == rule.Ordinal
			})
			if !isOverridden {
				modes.Rules = slices.Insert(modes.Rules, 0, rule)
			}
		}
		if len(modes.Rules) > shim.MaxRules {
			return nil, fmt.Errorf("the policy names more than %d devices", shim.MaxRules)
		}
	}
	return modes, nil
}

// rules returns a rule for each device that a single selector picks.
func (o Options) rules(text string, mode flags.Mode) (rules []shim.Rule, err error) {
	if wholeUUID.MatchString(text) {
		return []shim.Rule{{UUID: text, Mode: mode}}, nil
	}
	if ordinals.MatchString(text) {
		var first, last int64
		if n, _ := fmt.Sscanf(text, "%d-%d", &first, &last); n == 1 {
			last = first
		}
		for ordinal := first; ordinal <= min(last, maxDevices-1); ordinal++ {
			rules = append(rules, shim.Rule{Ordinal: int(ordinal), Mode: mode})
		}
		return rules, nil
	}
	selector, err := flags.ParseSelector(text)
	if err != nil {
		return nil, err
	}
	devices, err := o.NodeDevices()
	if err != nil {
		return nil, fmt.Errorf("the selector %q needs a list of the node's GPUs: %w", text, err)
	}
	picked, err := selector.Select(devices)
	for _, device := range picked {
		if device.UUID != "" { // no program can use the others
			rules = append(rules, shim.Rule{UUID: device.UUID, Mode: mode})
		}
	}
	return rules, err
}
