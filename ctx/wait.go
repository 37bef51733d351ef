package cudactx

import (
	"context"
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/wait"
)

// WaitStream returns nil once the work queued on the stream before the call has
// finished. The stream may come from any binding; it must belong to this context,
// and its owner must keep it alive until the wait returns.
//
// Where the shim is loaded, the work's length is predicted from what was launched. Without it, the
// work is expected to be like the last on its stream. To give a hint instead, such as
// [WorkKey] or [WorkSize], use [Context.Mark] and [Pending.Wait].
//
// A wait that has returned begins no further driver call on the stream. But if it
// ends early, one call that it had begun can still be in the driver, which holds
// that up while another thread is launching into a full queue.
//
// The wait follows the device's mode, costs a goroutine rather than a thread, and
// works inside and outside [Context.Do]. It ends early with ctx's error, which
// leaves the work running and the stream usable; with [ErrReleased] or
// [ErrReset]; or with the driver's error after a fault.
//
// A stream that is capturing a graph gives [ErrCapturing]. That capture is unharmed,
// and so are those on other streams and those that begin during the wait.
//
// A wait on the null (legacy) stream may record an event there, and so order all blocking streams as a
// launch does: what they queue later starts after all their present work, and so never if the present
// work waits for it. Wait for those streams themselves instead. A capture that begins on one at the
// moment of the call is invalidated. If another context of the device is current, the wait
// gives [ErrForeignContext].
//
// A wait on a blocking stream leaves out work that the null stream has been given since. To do so, it
// queries the stream for as long as the null stream has work. Work that the stream is given in
// that time is waited for too, and a capture that begins on it at the moment of a query is invalidated.
//
// Like the driver's wait, it trims memory pools, except perhaps in that case, and on the null stream
// for a library that goes round a late shim. A [Pending] of unfinished work always does.
//
// The per-thread stream gives [ErrPerThreadStream]: record an event on it and use [Context.WaitEvent].
func (c *Context) WaitStream(ctx context.Context, stream cuda.Stream) error {
	return c.wait(ctx, wait.Stream(stream))
}

// WaitEvent is [Context.WaitStream] for the work recorded in an event, whatever
// flags the event was made with. The wait keeps to the recording that it finds at
// its start. An event last recorded in a graph capture gives [ErrCapturing].
// NVIDIA documents no harmless way to detect that; the one used was seen on driver 580.
//
// Once five or more other events have been waited for whose work is still running, the wait may
// query the event itself. It then also ends if the event is recorded again and that work finishes
// first, as if it had begun after the new recording.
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
// If another context of the device is current, Synchronize gives [ErrForeignContext].
func (c *Context) Synchronize(ctx context.Context) error { return c.wait(ctx, wait.Everything()) }

func (c *Context) wait(ctx context.Context, target wait.Target) error {
	if ctx == nil {
		return errNilContext
	}
	return c.device.waitError(c.engine.Wait(ctx, wait.Request{Target: target, Style: styleOf(c.Mode()), Owner: c.stop}))
}

// waitError turns the engine's result into the caller's.
func (d *device) waitError(err error) error {
	switch {
	case err == nil || wait.IsCanceled(err):
		return err
	case errors.Is(err, wait.ErrStopped):
		return ErrReleased
	default:
		return d.wrap(err)
	}
}

func styleOf(mode flags.Mode) schedule.Style {
	switch mode {
	case flags.Spin:
		return schedule.Spin
	case flags.Yield:
		return schedule.Yield
	case flags.Block:
		return schedule.Block
	default:
		return schedule.Adaptive
	}
}
