package cudactx

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/timer"
	"github.com/cudactx/cudactx/internal/wait"
)

// WaitOption configures [Context.Mark]. Options apply in order, and may be reused.
// A wrong hint about the work costs only punctuality.
//
// What a manager has learnt about a device's work goes with its last [Context.Release]
// there, so keep one Context for as long as the work recurs.
type WaitOption func(*waitConfig)

type waitConfig struct {
	hint wait.Hint
	mode flags.Mode
}

// WorkKey says that all work with this key takes about equally long, on any stream
// of the device. Without a key, work is told apart by what was launched where the shim is
// loaded, and is otherwise expected to be like the last on its stream.
func WorkKey(key uint64) WaitOption {
	return func(c *waitConfig) { c.hint.Key, c.hint.HasKey = key, true }
}

// WorkSize says that the work's length grows with size, such as a count of tokens or
// a batch size. The relation is learnt for each key, or without one for each stream.
// A size that is negative, infinite or NaN counts as none.
func WorkSize(size float64) WaitOption {
	return func(c *waitConfig) { c.hint.Size, c.hint.HasSize = schedule.Size(size), schedule.Size(size).Valid() }
}

// WaitMode gives this work's waits a mode of their own, whatever the device's mode
// and CUDACTX_SYNC say, and "cudactx set" too. It changes no driver flag. [flags.Keep] means the device's mode.
func WaitMode(mode flags.Mode) WaitOption { return func(c *waitConfig) { c.mode = mode } }

// Pending is GPU work that [Context.Mark] has marked. It is safe for concurrent use.
// It needs no closing: it costs nothing while nobody waits for it, and can be dropped.
//
// It ends when the work is found finished, or with an error: [ErrReleased] when its
// Context is released first, [ErrReset], or the driver's error after a fault.
// From then on its result does not change.
type Pending struct {
	work   wait.Pending
	device *device
}

// Mark returns the work queued on the stream so far, to be waited for later. Call it
// right after the launch: the work's length is predicted from this moment. The stream
// is not used again, and Mark refuses the same ones as [Context.WaitStream].
//
// On a blocking stream that still has work, the Pending also includes the work queued so far on the
// null stream, so call Mark before that gets more.
//
// Like a launch, it blocks while another thread is launching into a full queue.
func (c *Context) Mark(stream cuda.Stream, options ...WaitOption) (*Pending, error) {
	var config waitConfig
	for _, option := range options {
		if option != nil {
			option(&config)
		}
	}
	ownMode := config.mode != flags.Keep
	if !ownMode {
		config.mode = c.Mode()
	} else if _, err := config.mode.MarshalText(); err != nil {
		return nil, c.device.wrap(err)
	}
	work, err := c.engine.Mark(wait.Request{Target: wait.Stream(stream), Hint: config.hint, Style: styleOf(config.mode), OwnStyle: ownMode, Owner: c.stop})
	if err != nil {
		return nil, c.device.waitError(err)
	}
	p := &Pending{work, c.device}
	if c.engine.Clock == (timer.System{}) { // a cleanup runs outside a synctest bubble, and may not reach into it
		runtime.AddCleanup(p, wait.Pending.Drop, work)
	}
	return p, nil
}

// Wait returns nil once the work has finished, or the error that ended it. If ctx ends
// first, Wait returns ctx's error, and the Pending can be waited for again.
func (p *Pending) Wait(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	p.work.Await(ctx)
	if !p.ended() {
		return ctx.Err()
	}
	return p.Err()
}

// Query asks the driver now whether the work has finished, and never waits for it. If the
// Pending has ended with an error, or ends with one now, Query returns false and that error.
// It counts as no wait in [Stats].
func (p *Pending) Query() (finished bool, err error) {
	p.work.Query()
	if !p.ended() {
		return false, nil
	}
	err = p.Err()
	return err == nil, err
}

// Done returns a channel that is closed when the Pending ends. From the first call
// on, the work counts as waited for.
//
// Another goroutine asks the driver, so the channel may still be open just after the call,
// even for work that has finished: to ask without waiting, use [Pending.Query]. Each call
// has the driver asked afresh, so a busy select loop should keep the channel.
func (p *Pending) Done() <-chan struct{} {
	defer runtime.KeepAlive(p)
	return p.work.Done()
}

// Err returns the error that ended the Pending, once Done is closed or a wait or
// Query has seen it end. Until then, and for work that finished, it returns nil.
func (p *Pending) Err() error {
	defer runtime.KeepAlive(p)
	return p.device.waitError(p.work.Err())
}

func (p *Pending) ended() bool { return p.work.Ended() }

func (p *Pending) failed() bool { return p.work.Err() != nil }

// WaitAny waits until one of the work has ended, and returns its index and its
// error. Of several known to have ended, it returns the first. The work may be on
// different devices, and costs no goroutine each.
//
// The index is -1 if ctx ends first, or if the list is empty or holds a nil.
func WaitAny(ctx context.Context, pending ...*Pending) (int, error) {
	if len(pending) == 0 {
		return -1, errors.New("cudactx: WaitAny needs at least one Pending")
	}
	if err := awaitSeveral(ctx, pending, wait.AnyEnded); err != nil {
		return -1, err
	}
	first := slices.IndexFunc(pending, (*Pending).ended)
	return first, pending[first].Err()
}

// WaitAll returns nil once all the work has finished. As soon as some fails or ctx
// ends, it returns that error, and the rest of the work may still be running. The work
// may be on different devices, and costs no goroutine each.
func WaitAll(ctx context.Context, pending ...*Pending) error {
	if err := awaitSeveral(ctx, pending, wait.AllEnded); err != nil {
		return err
	}
	if first := slices.IndexFunc(pending, (*Pending).failed); first >= 0 {
		return pending[first].Err()
	}
	return nil
}

// awaitSeveral returns nil once the goal is reached or some of the work has failed.
func awaitSeveral(ctx context.Context, pending []*Pending, goal wait.Goal) error {
	if ctx == nil {
		return errNilContext
	}
	defer runtime.KeepAlive(pending)
	work := make([]wait.Pending, len(pending))
	for i, p := range pending {
		if p == nil {
			return fmt.Errorf("cudactx: the Pending at index %d is nil", i)
		}
		work[i] = p.work
	}
	reached := wait.AwaitSeveral(ctx, work, goal)
	if !reached {
		return ctx.Err()
	}
	return nil
}
