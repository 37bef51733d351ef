// End-to-end tests through the public API. Most run on the simulator and on a real
// GPU; those that need several GPUs or injected failures are in ctx/.
package cudactx_test

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("CUDACTX_SYNC") // a developer's own would override the tests' modes
	os.Exit(m.Run())
}

// rig is a manager that holds device 0, with the measuring kernel loaded.
type rig struct {
	*cudactx.Context
	t       testing.TB
	driver  *cuda.Driver
	manager *cudactx.Manager
	module  *kernel.Module
}

func open(t testing.TB, driver *cuda.Driver, options ...cudactx.Option) *cudactx.Manager {
	t.Helper()
	manager := Must(cudactx.Open(t.Context(), append(options, cudactx.WithDriver(driver))...))(t)
	t.Cleanup(func() { Check(t, manager.Close()) })
	return manager
}

func newRig(t testing.TB, driver *cuda.Driver, mode flags.Mode) *rig {
	t.Helper()
	return retainRig(t, open(t, driver, cudactx.WithMode(mode)))
}

func retainRig(t testing.TB, manager *cudactx.Manager) *rig {
	t.Helper()
	r := &rig{Context: Must(manager.Retain(t.Context(), 0))(t), t: t, driver: manager.Driver(), manager: manager}
	r.module = inside(r, func() (*kernel.Module, error) { return kernel.Load(r.driver) })
	return r
}

func inside[T any](r *rig, fn func() (T, error)) (value T) {
	r.t.Helper()
	Check(r.t, r.Do(func() (err error) {
		value, err = fn()
		return err
	}))
	return value
}

func (r *rig) queue() *kernel.Queue { return inside(r, r.module.NewQueue) }

func (r *rig) event() cuda.Event {
	return inside(r, func() (cuda.Event, error) { return r.driver.EventCreate(0) })
}

func (r *rig) launch(queue *kernel.Queue, length time.Duration) {
	r.t.Helper()
	Check(r.t, r.Do(func() error { return queue.Busy(length) }))
}

func (r *rig) idle(stream cuda.Stream) bool {
	return inside(r, func() (bool, error) { return r.driver.StreamQuery(stream) })
}

func (r *rig) flagsInForce() flags.Bits { return flags.Bits(inside(r, r.driver.CtxFlags)) &^ 0x08 }

func status(t testing.TB, manager *cudactx.Manager) cudactx.Status {
	t.Helper()
	return Must(manager.Status())(t)[0]
}

func TestOpenSetsTheModeWithoutAContext(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		s := status(t, open(t, driver, cudactx.WithMode(flags.Spin), cudactx.WithOverride("0", flags.Adaptive)))
		Equal(t, "status", s, cudactx.Status{
			DeviceInfo: Must(driver.DeviceInfo(0))(t), Wanted: flags.Adaptive, Rule: "0=adaptive", Actual: flags.Block,
		})
		word, active, err := driver.PrimaryCtxState(0)
		if word != 4 || active || err != nil {
			t.Errorf("flags %#x, active %v, %v; want exactly 4, as FFmpeg insists, and no context", word, active, err)
		}
	})
}

func TestModeSurvivesReleaseAndRetain(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		manager := open(t, driver, cudactx.WithMode(flags.Block))
		for range 2 {
			r := retainRig(t, manager)
			Equal(t, "flags", r.flagsInForce(), 4)
			s := status(t, manager)
			Equal(t, "active and held", s.Active && s.Held, true)
			Check(t, r.Release())
			s = status(t, manager)
			Equal(t, "active or held", s.Active || s.Held, false)
			Equal(t, "mode for the next user", s.Actual, flags.Block)
		}
	})
}

func TestJoiningAnotherLibrary(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		Check(t, driver.PrimaryCtxSetFlags(0, 0x81))
		theirs := Must(driver.PrimaryCtxRetain(0))(t)
		r := newRig(t, driver, flags.Block)
		Equal(t, "handle", r.Handle(), theirs)
		Equal(t, "flags", r.flagsInForce(), 0x84)
		Check(t, r.manager.Close())

		word, active, _ := driver.PrimaryCtxState(0)
		Equal(t, "their context is intact, with our mode", active && word == 0x84, true)
		Check(t, driver.PrimaryCtxRelease(0))
		WantError(t, driver.PrimaryCtxRelease(0), cuda.ErrorInvalidContext)
	})
}

func TestDriftIsSeenAndPutRight(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Block)
		onlooker := open(t, driver)
		Check(t, r.Do(func() error {
			SetCurrentFlags(t, driver, 0x11)
			return nil
		}))
		s := status(t, r.manager)
		Equal(t, "actual mode", s.Actual, flags.Spin)
		Equal(t, "drifted", s.Drifted, true)
		Equal(t, "mode seen without holding the context", status(t, onlooker).Actual, flags.Spin)

		Check(t, r.manager.Reapply())
		Equal(t, "flags", r.flagsInForce(), 0x14)
		Equal(t, "drifted", status(t, r.manager).Drifted, false)
	})
}

func TestChangingTheModeWhileRunning(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Block)
		Equal(t, "event flags", r.EventFlags(), cuda.EventBlockingSync)
		Check(t, r.SetMode(flags.Yield))
		Equal(t, "after SetMode", r.flagsInForce(), 2)
		Equal(t, "event flags", r.EventFlags(), 0)
		Check(t, r.manager.Apply(Must(flags.Parse("spin"))(t)))
		Equal(t, "after Apply", r.flagsInForce(), 1)
	})
}

func TestResetByAnotherLibrary(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		old := newRig(t, driver, flags.Block)
		queue := old.queue()
		old.launch(queue, 20*time.Millisecond)
		Check(t, old.WaitStream(t.Context(), queue.Stream)) // so that the waits own events
		Check(t, driver.PrimaryCtxReset(0))

		WantError(t, old.Do(driver.CtxSynchronize), cudactx.ErrReset, cuda.ErrorContextIsDestroyed)
		s := status(t, old.manager)
		Equal(t, "reset and drifted", s.WasReset && s.Drifted && !s.Active, true)

		fresh := retainRig(t, old.manager)
		Equal(t, "flags", fresh.flagsInForce(), 4)
		WantError(t, old.WaitStream(t.Context(), queue.Stream), cudactx.ErrReset)
		WantError(t, old.Do(func() error { return nil }), cudactx.ErrReset)
		Check(t, old.Release())
		Check(t, fresh.Synchronize(t.Context()))
		Equal(t, "reset", status(t, old.manager).WasReset, false)
		Check(t, fresh.Release())
		Equal(t, "active", status(t, old.manager).Active, false)
	})
}

func TestResetRefusesWhileHeld(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Block)
		WantError(t, r.manager.Reset(t.Context(), 0), cudactx.ErrHeld)
		WantError(t, open(t, driver).Reset(t.Context(), 0), cudactx.ErrHeld)

		Must(driver.PrimaryCtxRetain(0))(t)
		Check(t, r.Release())
		Check(t, r.manager.Reset(t.Context(), 0))
		s := status(t, r.manager)
		Equal(t, "inactive, with the mode", !s.Active && s.Actual == flags.Block, true)
		Check(t, driver.PrimaryCtxRelease(0))
	})
}

func TestDoKeepsTheContextCurrent(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Keep)
		var group sync.WaitGroup
		for range 16 {
			group.Go(func() {
				Equal(t, "Do", r.Do(func() error {
					for range 20 {
						time.Sleep(10 * time.Microsecond) // an invitation to change thread
						if current, err := driver.CtxCurrent(); current != r.Handle() {
							return errors.Join(err, errors.New("the context is not current"))
						}
					}
					return nil
				}), nil)
			})
		}
		group.Wait()
	})
}

func TestDoCleansUpHoweverItEnds(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Keep)
		own := errors.New("the caller's own error")
		Equal(t, "error", r.Do(func() error { return own }), own)
		for name, end := range map[string]func(){"return": func() {}, "panic": func() { panic(own) }, "Goexit": runtime.Goexit} {
			left := make(chan cuda.Context)
			go func() {
				runtime.LockOSThread()
				defer func() {
					Equal(t, name+" panics", recover() != nil, name == "panic")
					current, _ := driver.CtxCurrent()
					left <- current
				}()
				_ = r.Do(func() error {
					return r.Do(func() error {
						end()
						return nil
					})
				})
			}()
			Equal(t, "current after "+name, <-left, 0)
		}
		Check(t, r.Release())
		Equal(t, "active", status(t, r.manager).Active, false)
	})
}

func TestReleaseWaitsForNoDoAndPullsNothingFromUnderIt(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Keep)
		Check(t, r.Do(func() error {
			Check(t, r.Release())
			Check(t, r.manager.Close())
			return driver.CtxSynchronize()
		}))
		_, active, _ := driver.PrimaryCtxState(0)
		Equal(t, "active after Do", active, false)

		Check(t, r.Release())
		Check(t, r.manager.Close())
		Equal(t, "handle", r.Handle(), 0)
		WantError(t, r.Do(driver.CtxSynchronize), cudactx.ErrReleased)
		WantError(t, r.Synchronize(t.Context()), cudactx.ErrReleased)
		WantError(t, r.SetMode(flags.Spin), cudactx.ErrReleased)
		WantError(t, r.manager.Apply(flags.Policy{}), cudactx.ErrClosed)
		_, err := r.manager.Retain(t.Context(), 0)
		WantError(t, err, cudactx.ErrClosed)
		_, err = r.manager.Status()
		WantError(t, err, cudactx.ErrClosed)
	})
}
