package launch

import (
	"fmt"
	"os"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
)

// Override returns the policy in which later decides for every device that it covers,
// and earlier for the rest.
func Override(earlier, later flags.Policy) flags.Policy {
	if _, coversAll := later.Default(); coversAll {
		return later
	}
	return earlier.Merge(later)
}

// Modes returns the policy as the shim takes it, or nil if it is empty. It ignores CUDACTX_SYNC.
// Its rules name devices by their UUIDs, so they hold for a process that sees fewer.
func (o Options) Modes() (*shim.Modes, error) { return o.modes(flags.Policy{}) }

// modes is [Options.Modes] with the job's own policy on top.
func (o Options) modes(fromJob flags.Policy) (*shim.Modes, error) {
	policy := Override(o.Policy, fromJob)
	fallback, given := policy.Default()
	modes := &shim.Modes{Fallback: fallback}
	if !policy.HasSelectors() {
		if !given {
			return nil, nil
		}
		return modes, nil
	}
	devices, err := o.ListDevices()
	if err != nil {
		return nil, err
	}
	if _, err := fromJob.Resolve(devices); err != nil { // alone, to tell whose selector is wrong
		return nil, SettingError{explainNumbering(err)}
	}
	choices, err := policy.Resolve(devices)
	if err != nil {
		return nil, explainNumbering(err)
	}
	for _, warning := range policy.Warnings(devices) {
		if o.Warn != nil {
			o.Warn(warning)
		}
	}
	for i, device := range devices {
		// A device without a UUID is broken, and the program cannot use it either.
		if device.UUID != "" && choices[i].Mode != fallback {
			modes.Rules = append(modes.Rules, shim.Rule{UUID: device.UUID, Mode: choices[i].Mode})
		}
	}
	if len(modes.Rules) > shim.MaxRules {
		return nil, fmt.Errorf("more than %d devices have a mode of their own", shim.MaxRules)
	}
	return modes, nil
}

// explainNumbering adds the variable that hides devices, which a scheduler often sets without the user's knowledge.
func explainNumbering(err error) error {
	const name = "CUDA_VISIBLE_DEVICES"
	if visible, isSet := os.LookupEnv(name); isSet {
		return fmt.Errorf("%w\n%s is %.200q, and the devices that it leaves are numbered from 0", err, name, visible)
	}
	return err
}
