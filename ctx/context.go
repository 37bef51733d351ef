package cudactx

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/primary"
	"github.com/cudactx/cudactx/internal/wait"
)

// Context is a hold on a device's primary context, from [Manager.Retain]. It is
// safe for concurrent use: any number of goroutines may be in Do or in a wait.
// Its owner releases it, or leaves that to [Manager.Close].
type Context struct {
	manager    *Manager
	device     *device
	activation *primary.Activation
	engine     *wait.Engine

	// users counts the owner and the running Dos, and has releasedBit set once
	// the owner has let go. The last user gives up the activation.
	users      atomic.Int64
	stop       chan struct{} // closed when the release begins
	done       chan struct{} // closed when the owner's part has ended, after releaseErr is set
	gone       chan struct{} // closed when the last user has given up the activation
	releaseErr error
}

const releasedBit = 1 << 62

func newContext(m *Manager, d *device, a *primary.Activation) *Context {
	c := &Context{
		manager: m, device: d, activation: a, engine: engineOf(a),
		stop: make(chan struct{}), done: make(chan struct{}), gone: make(chan struct{}),
	}
	c.users.Store(1)
	return c
}

// Handle returns the raw CUcontext for other bindings, or 0 after Release. The
// Context still owns it: do not release or destroy it through them.
func (c *Context) Handle() cuda.Context {
	if c.released() {
		return 0
	}
	return c.activation.Handle
}

// Ordinal returns the number of the context's device.
func (c *Context) Ordinal() int { return c.device.Ordinal() }

// Mode returns the mode wanted for the device, which this context's waits follow unless
// "cudactx set" has asked for another. [Manager.Status] has the mode in force.
func (c *Context) Mode() flags.Mode { return c.device.Wanted().Mode }

// Do calls fn on the caller's goroutine, locked to its thread, with the context
// current. It then puts back whatever was current, also on a panic or
// [runtime.Goexit]. Calls may nest, and do not allocate. Goroutines that fn starts
// do not inherit the context. fn must pop the contexts that it pushes. If it pops one
// too many, as a library's cuCtxSetCurrent(NULL) does, Do still puts back the outer one.
//
// Do returns fn's error as it is, unless the context has been reset: then the
// error is [ErrReset] as well, and later calls fail without running fn. If the
// driver will not pop the context, Do says so and the goroutine stays on its thread.
func (c *Context) Do(fn func() error) (err error) {
	if fn == nil {
		return errors.New("cudactx: Do needs a function, not nil")
	}
	if err := c.addUser(); err != nil {
		return err
	}
	if c.activation.Stale() {
		return c.device.wrap(errors.Join(ErrReset, c.dropUser()))
	}
	outer, err := c.activation.Binding.Enter()
	if err != nil {
		return c.device.wrap(errors.Join(err, c.dropUser()))
	}
	defer func() {
		leaveErr := c.activation.Binding.Leave(outer)
		if err != nil {
			err = c.blameReset(err)
		}
		dropErr := c.dropUser()
		if leaveErr != nil || dropErr != nil {
			err = errors.Join(err, c.device.wrap(errors.Join(leaveErr, dropErr)))
		}
	}()
	return fn()
}

// blameReset adds ErrReset to an error that a reset explains.
func (c *Context) blameReset(err error) error {
	if !errors.Is(err, ErrReset) && errors.Is(c.activation.Alive(), ErrReset) {
		return fmt.Errorf("%w: %w", ErrReset, err)
	}
	return err
}

// Release gives up the hold. It ends the Context's waits, and each [Pending] not
// known to have finished, with [ErrReleased]. A second Release returns nil when the
// first has returned, or at once after [Manager.Shutdown].
//
// The context is never released under a running Do: if there is one, Release
// returns at once and the last Do to end finishes the job. Giving up a manager's
// last hold on a device may wait for GPU work in flight, and destroys the context
// unless other code holds it too. It also drops the histories from which the manager's
// waits predict, so after the next Retain they take about eight waits to be punctual again.
func (c *Context) Release() error {
	first := c.beginRelease()
	if first {
		c.finishRelease()
		return c.releaseErr
	}
	if !c.manager.isShutDown() {
		<-c.done
	}
	return nil
}

// beginRelease ends the waits, and makes no driver call. It returns true to its first
// caller, who must see that finishRelease follows.
func (c *Context) beginRelease() bool {
	before := c.users.Or(releasedBit)
	if before&releasedBit != 0 {
		return false
	}
	close(c.stop)
	c.engine.Stop(c.stop)
	return true
}

func (c *Context) finishRelease() {
	c.releaseErr = c.device.wrap(c.dropUser())
	close(c.done)
}

func (c *Context) released() bool { return c.users.Load()&releasedBit != 0 }

// addUser fails once the owner has let go. Otherwise dropUser must follow.
func (c *Context) addUser() error {
	for {
		users := c.users.Load()
		if users&releasedBit != 0 {
			return ErrReleased
		}
		if c.users.CompareAndSwap(users, users+1) {
			return nil
		}
	}
}

// dropUser gives up the activation if the caller was the last user.
func (c *Context) dropUser() error {
	left := c.users.Add(-1)
	if left != releasedBit {
		return nil
	}
	err := c.activation.Release()
	c.manager.unregister(c, err)
	close(c.gone)
	return err
}
