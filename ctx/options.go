package cudactx

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
)

// Option configures [Open]. Options apply in order, and may be reused.
type Option func(*config) error

type config struct {
	each      primary.Config // for each device
	policy    flags.Policy
	ignoreEnv bool
	shimUse
	library     string
	healthyOnly bool
	peerAccess  bool
	observe     func(WaitReport)
}

func defaultConfig() config {
	return config{each: primary.Config{
		Log: slog.New(slog.DiscardHandler), Limits: map[cuda.Limit]uint64{}, ModeError: newModeError,
	}}
}

func setting(set func(*config)) Option {
	return func(c *config) error {
		set(c)
		return nil
	}
}

// WithMode sets the mode of every device that no override selects.
func WithMode(mode flags.Mode) Option {
	return func(c *config) (err error) {
		c.policy, err = c.policy.WithDefault(mode)
		return err
	}
}

// WithOverride sets the mode of the devices that a selector picks, such as "0",
// "2-3", "GPU-8f3a" or "name:*H100*"; see [flags.ParseSelector]. The last
// override that selects a device wins.
func WithOverride(selector string, mode flags.Mode) Option {
	return func(c *config) error {
		parsed, err := flags.ParseSelector(selector)
		if err == nil {
			c.policy, err = c.policy.WithRule(parsed, mode)
		}
		return err
	}
}

// WithPolicy adds a whole policy to the modes and overrides given before it.
func WithPolicy(policy flags.Policy) Option {
	return setting(func(c *config) { c.policy = c.policy.Merge(policy) })
}

// WithoutEnvironment ignores CUDACTX_SYNC, which otherwise beats the program on
// every device that it covers, and CUDACTX_DISABLE, which otherwise makes the manager
// write no flag and load no shim. It also lets [WithLibrary] beat CUDACTX_LIBRARY.
func WithoutEnvironment() Option { return setting(func(c *config) { c.ignoreEnv = true }) }

// WithoutShim keeps the manager from loading native code. [flags.Adaptive] then gives the
// driver's own waits the blocking flag, which can cost a program a quarter of its speed.
// A shim that is in the process anyway, as under "cudactx run", is still told of each mode.
func WithoutShim() Option { return setting(func(c *config) { c.shimForbidden = true }) }

// WithLibrary loads this driver library and tries no other; see
// [cuda.LoadLibrary]. CUDACTX_LIBRARY beats it.
func WithLibrary(path string) Option { return setting(func(c *config) { c.library = path }) }

// WithDriver uses a driver that is already loaded, or a simulated one.
func WithDriver(driver *cuda.Driver) Option {
	return func(c *config) error {
		if driver == nil {
			return errors.New("WithDriver needs a driver, not nil")
		}
		c.each.Driver = driver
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
func WithForeignContextsKept() Option { return setting(func(c *config) { c.each.KeepForeign = true }) }

// WithFlags also sets bits such as [flags.SyncMemoryOps] on every device,
// again on each activation. Without it, no bit but the mode's is ever changed.
func WithFlags(bits flags.Bits) Option {
	return func(c *config) error {
		if bits.WithMode(flags.Auto) != bits {
			return fmt.Errorf("WithFlags(%#x) includes scheduling bits; use WithMode for those", uint32(bits))
		}
		c.each.ExtraBits |= bits
		return nil
	}
}

// WithLimit sets a resource limit on each context, once in each of its lives. The
// driver takes the printf and heap sizes only until a kernel has used them, so retain
// the device before other code launches such a kernel.
func WithLimit(which cuda.Limit, value uint64) Option {
	return setting(func(c *config) { c.each.Limits[which] = value })
}

// WithPeerAccess enables peer access, in both directions, between the retained
// devices that are capable of it, again on each activation.
func WithPeerAccess() Option { return setting(func(c *config) { c.peerAccess = true }) }

// WithLogger reports changes of mode, activations, drift, resets, failed devices, and
// a policy's name patterns that only just miss a device. Waits are not logged. The handler
// must not call the manager or panic: it may run on one of this package's goroutines.
func WithLogger(logger *slog.Logger) Option {
	return setting(func(c *config) {
		if logger != nil {
			c.each.Log = logger
		}
	})
}
