package cudactx

// This file is about the waits that other code makes in the driver.

import (
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// EventFlags returns the flags with which to create events that other code will
// wait for in the driver. The driver spins on an event made without them, even
// under [flags.Block]. Under [flags.Keep] they match the mode found at retain.
// Where the shim does the waiting, a plain event sleeps, and is the faster kind.
func (c *Context) EventFlags() cuda.EventFlags {
	if c.sleepsInShim() {
		return 0
	}
	if flags.Bits(0).WithMode(c.activation.Found).WithMode(c.Mode()).Mode() == flags.Block {
		return cuda.EventBlockingSync
	}
	return 0
}

// sleepsInShim reports whether the driver's waits on this device sleep in the shim's pause.
func (c *Context) sleepsInShim() bool { return control.Sleeps(c.device.driver, c.Info().UUID) }

// SetStreamMode gives one stream a mode of its own, for the waits that other code
// makes in the driver. It lasts as long as the stream, and needs CUDA 11.
// [flags.Keep] changes nothing. This package's waits follow the device's mode.
func (c *Context) SetStreamMode(stream cuda.Stream, mode flags.Mode) error {
	if _, err := mode.MarshalText(); err != nil {
		return c.device.wrap(err)
	}
	return c.Do(func() error {
		if err := c.activation.Alive(); err != nil || mode == flags.Keep {
			return c.device.wrap(err)
		}
		policy := syncPolicyOf(mode)
		if mode == flags.Adaptive && c.sleepsInShim() {
			policy = cuda.SyncYield // under which the driver calls the shim's pause
		}
		return c.device.wrap(c.device.driver.StreamSetSyncPolicy(stream, policy))
	})
}

func syncPolicyOf(mode flags.Mode) cuda.SyncPolicy {
	switch mode {
	case flags.Spin:
		return cuda.SyncSpin
	case flags.Yield:
		return cuda.SyncYield
	case flags.Block, flags.Adaptive:
		return cuda.SyncBlock
	default:
		return cuda.SyncAuto
	}
}
