package cudactx

import (
	"context"
	"errors"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/wait"
)

// WaitStream returns nil once the work queued on the stream before the call has
// finished. The stream may come from any binding; it must belong to this context,
// and its owner must keep it alive until the wait returns.
//
// The wait follows the device's mode, costs a goroutine rather than a thread, and
// works inside and outside [Context.Do]. It ends early with ctx's error, which
// leaves the work running and the stream usable; with [ErrReleased] or
// [ErrReset]; or with the driver's error after a fault.
//
// A stream that is capturing a graph gives [ErrCapturing]. That capture is unharmed,
// and so are those on other streams and those that begin during the wait.
//
// The null and legacy streams work, but as with any use of them, a capture that begins
// on a blocking stream at the moment of the call is invalidated. The per-thread stream
// is refused: record an event on it and use [Context.WaitEvent].
func (c *Context) WaitStream(ctx context.Context, stream cuda.Stream) error {
	return c.wait(ctx, wait.Stream(stream))
}

// WaitEvent is [Context.WaitStream] for the work recorded in an event, whatever
// flags the event was made with. The wait keeps to the recording that it finds at
// its start. An event last recorded in a graph capture gives [ErrCapturing].
func (c *Context) WaitEvent(ctx context.Context, event cuda.Event) error {
	return c.wait(ctx, wait.Event(event))
}

// Synchronize is [Context.WaitStream] for all the work in the context, other
// libraries' too. Before CUDA 12.5, one thread waits in the driver for all
// callers, in the mode that the driver's flag gives.
//
// A capture on a blocking stream gives [ErrCapturing]. One on a non-blocking stream,
// or one that begins at the moment of the call, cannot be detected, and the driver
// invalidates it: where other code may be capturing, wait for streams instead.
func (c *Context) Synchronize(ctx context.Context) error { return c.wait(ctx, wait.Everything()) }

func (c *Context) wait(ctx context.Context, target wait.Target) error {
	c.waits.RLock()
	defer c.waits.RUnlock()
	if c.released() {
		return ErrReleased
	}
	err := c.engine.Wait(ctx, c.stop, target, styleOf(c.Mode()))
	switch {
	case err == nil || errors.Is(err, ctx.Err()):
		return err
	case errors.Is(err, wait.ErrStopped):
		return ErrReleased
	default:
		return c.device.wrap(c.blameReset(err))
	}
}

func styleOf(mode flags.Mode) wait.Style {
	switch mode {
	case flags.Spin:
		return wait.Spin
	case flags.Yield:
		return wait.Yield
	case flags.Block:
		return wait.Block
	default:
		return wait.Adaptive
	}
}

// Stats counts one manager's waits on one device, as a plain value.
type Stats struct {
	// Waits is the number of waits that have ended, in any way.
	Waits uint64
	// Asleep and Polling divide up the time that those waits took.
	Asleep, Polling time.Duration
	// EarlyPredictions counts work that ended after it was expected to.
	EarlyPredictions uint64
	// LatePredictions counts work that ended before it was expected to.
	LatePredictions uint64
}

// Stats returns the device's totals since [Open]. It makes no driver call, and
// works after Release.
func (c *Context) Stats() Stats { return Stats(c.device.counters.Stats()) }

// EventFlags returns the flags with which to create events that other code will
// wait for in the driver. The driver spins on an event made without them, even
// under [flags.Block]. Under [flags.Keep] they match the mode found at retain.
func (c *Context) EventFlags() cuda.EventFlags {
	if flags.Bits(0).WithMode(c.found).WithMode(c.Mode()).Mode() == flags.Block {
		return cuda.EventBlockingSync
	}
	return 0
}

// SetStreamMode gives one stream a mode of its own, for the waits that other code
// makes in the driver. It lasts as long as the stream, and needs CUDA 11.
// [flags.Keep] changes nothing. This package's waits follow the device's mode.
func (c *Context) SetStreamMode(stream cuda.Stream, mode flags.Mode) error {
	if _, err := mode.MarshalText(); err != nil {
		return c.device.wrap(err)
	}
	return c.Do(func() error {
		if err := c.alive(); err != nil || mode == flags.Keep {
			return c.device.wrap(err)
		}
		return c.device.wrap(c.driver.StreamSetSyncPolicy(stream, syncPolicyOf(mode)))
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
