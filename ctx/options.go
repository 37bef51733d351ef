package cudactx

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// Option configures [Open]. Options apply in order, and may be reused.
type Option func(*config) error

type config struct {
	policy       flags.Policy
	ignoreEnv    bool
	driver       *cuda.Driver
	library      string
	healthyOnly  bool
	spareForeign bool
	extraBits    flags.Bits
	limits       []limit
	peerAccess   bool
	log          *slog.Logger
}

type limit struct {
	which cuda.Limit
	value uint64
}

func setting(set func(*config)) Option {
	return func(c *config) error {
		set(c)
		return nil
	}
}

// WithMode sets the mode of every device that no override selects.
func WithMode(mode flags.Mode) Option { return withRule("", mode) }

// WithOverride sets the mode of the devices that a selector picks, such as "0",
// "2-3", "GPU-8f3a" or "name:*H100*"; see [flags.ParseSelector]. The last
// override that selects a device wins.
func WithOverride(selector string, mode flags.Mode) Option {
	parsed, err := flags.ParseSelector(selector)
	if err != nil {
		return func(*config) error { return err }
	}
	return withRule(parsed.String()+"=", mode)
}

func withRule(prefix string, mode flags.Mode) Option {
	return func(c *config) error {
		policy, err := ruleFor(prefix, mode)
		c.policy = c.policy.Merge(policy)
		return err
	}
}

func ruleFor(prefix string, mode flags.Mode) (flags.Policy, error) {
	name, err := mode.MarshalText()
	if err != nil {
		return flags.Policy{}, err
	}
	return flags.Parse(prefix + string(name))
}

// WithPolicy adds a whole policy to the modes and overrides given before it.
func WithPolicy(policy flags.Policy) Option {
	return setting(func(c *config) { c.policy = c.policy.Merge(policy) })
}

// WithoutEnvironment ignores CUDACTX_SYNC, which otherwise beats the program on
// every device that it covers. It also lets [WithLibrary] beat CUDACTX_LIBRARY.
func WithoutEnvironment() Option { return setting(func(c *config) { c.ignoreEnv = true }) }

// WithLibrary loads this driver library and tries no other; see
// [cuda.LoadLibrary]. CUDACTX_LIBRARY beats it.
func WithLibrary(path string) Option { return setting(func(c *config) { c.library = path }) }

// WithDriver uses a driver that is already loaded, or a simulated one.
func WithDriver(driver *cuda.Driver) Option {
	return func(c *config) error {
		if driver == nil {
			return errors.New("WithDriver needs a driver, not nil")
		}
		c.driver = driver
		return nil
	}
}

// WithHealthyDevices makes operations on several devices carry on when some fail
// or hang, and report those in [Status].Err. They fail only when no device is
// left, or when they are cancelled. Without it they are all-or-nothing.
//
// Creating a context can rightly take long, so [Manager.RetainAll] waits for a
// hung device until its context's deadline. Give it one.
func WithHealthyDevices() Option { return setting(func(c *config) { c.healthyOnly = true }) }

// WithForeignContextsKept leaves the flags, limits and peer access of a context
// alone if other code activated it. Such a context can still be retained, and
// this package's waits on it still follow the wanted mode.
func WithForeignContextsKept() Option { return setting(func(c *config) { c.spareForeign = true }) }

// WithFlags also sets bits such as [flags.LocalMemoryResizeToMax] on every device,
// again on each activation. Without it, no bit but the mode's is ever changed.
func WithFlags(bits flags.Bits) Option {
	return func(c *config) error {
		if bits.WithMode(flags.Auto) != bits {
			return fmt.Errorf("WithFlags(%#x) includes scheduling bits; use WithMode for those", uint32(bits))
		}
		c.extraBits |= bits
		return nil
	}
}

// WithLimit sets a resource limit on each context, again on each activation.
func WithLimit(which cuda.Limit, value uint64) Option {
	return setting(func(c *config) { c.limits = append(c.limits, limit{which, value}) })
}

// WithPeerAccess enables peer access, in both directions, between the retained
// devices that are capable of it, again on each activation.
func WithPeerAccess() Option { return setting(func(c *config) { c.peerAccess = true }) }

// WithLogger reports changes of mode, activations, drift, resets and failed
// devices. Waits are not logged. The handler must not call the manager.
func WithLogger(logger *slog.Logger) Option {
	return setting(func(c *config) {
		if logger != nil {
			c.log = logger
		}
	})
}
