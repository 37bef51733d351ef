// End-to-end tests through the public API. Most run on the simulator and on a real
// GPU; those of the waits, of several GPUs and of injected failures are in ctx/.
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
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("CUDACTX_SYNC") // a developer's own would override the tests' modes
	os.Exit(m.Run())
}

func flagsInForce(r *fixture.Device) flags.Bits {
	return flags.Bits(fixture.Inside(r, r.Driver.CtxFlags)) &^ 0x08
}

func TestOpenSetsTheModeWithoutAContext(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		s := fixture.Status(t, fixture.Open(t, driver, cudactx.WithMode(flags.Spin), cudactx.WithOverride("0", flags.Adaptive)))
		Equal(t, "status", s, cudactx.Status{
			DeviceInfo: Must(driver.DeviceInfo(0))(t), Wanted: flags.Adaptive, Rule: "0=adaptive", Actual: flags.Block, Shim: s.Shim,
		})
		word, active, err := driver.PrimaryCtxState(0)
		if word != 4 || active || err != nil {
			t.Errorf("flags %#x, active %v, %v; want exactly 4, as FFmpeg insists, and no context", word, active, err)
		}
	})
}

func TestModeSurvivesReleaseAndRetain(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		manager := fixture.Open(t, driver, cudactx.WithMode(flags.Block))
		for range 2 {
			r := fixture.Retain(t, manager)
			Equal(t, "flags", flagsInForce(r), 4)
			s := fixture.Status(t, manager)
			Equal(t, "active", s.Active, true)
			Equal(t, "held", s.Held, true)
			Check(t, r.Release())
			s = fixture.Status(t, manager)
			Equal(t, "active", s.Active, false)
			Equal(t, "held", s.Held, false)
			Equal(t, "mode for the next user", s.Actual, flags.Block)
		}
	})
}

func TestJoiningAnotherLibrary(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		Check(t, driver.PrimaryCtxSetFlags(0, 0x81))
		theirs := Must(driver.PrimaryCtxRetain(0))(t)
		r := fixture.New(t, driver, flags.Block)
		Equal(t, "handle", r.Handle(), theirs)
		Equal(t, "flags", flagsInForce(r), 0x84)
		Check(t, r.Manager.Close())

		word, active, _ := driver.PrimaryCtxState(0)
		Equal(t, "their context is active", active, true)
		Equal(t, "its flags, with our mode", word, 0x84)
		Check(t, driver.PrimaryCtxRelease(0))
		WantError(t, driver.PrimaryCtxRelease(0), cuda.ErrorInvalidContext)
	})
}

// This test and the next need a process without the shim, which holds a context to its mode, and which earlier tests load.
func TestDriftIsSeenAndPutRight(t *testing.T) {
	OnBothInChild(t, func(t *testing.T, machine string) {
		driver := Driver(t, machine)
		r := fixture.New(t, driver, flags.Block)
		onlooker := fixture.Open(t, driver)
		Check(t, r.Do(func() error {
			SetCurrentFlags(t, driver, 0x11)
			return nil
		}))
		s := fixture.Status(t, r.Manager)
		Equal(t, "actual mode", s.Actual, flags.Spin)
		Equal(t, "drifted", s.Drifted, true)
		Equal(t, "mode seen without holding the context", fixture.Status(t, onlooker).Actual, flags.Spin)

		Check(t, r.Manager.Reapply())
		Equal(t, "flags", flagsInForce(r), 0x14)
		Equal(t, "drifted", fixture.Status(t, r.Manager).Drifted, false)
	})
}

func TestChangingTheModeWhileRunning(t *testing.T) {
	OnBothInChild(t, func(t *testing.T, machine string) {
		driver := Driver(t, machine)
		r := fixture.New(t, driver, flags.Block)
		Equal(t, "event flags", r.EventFlags(), cuda.EventBlockingSync)
		Check(t, r.SetMode(flags.Yield))
		Equal(t, "after SetMode", flagsInForce(r), 2)
		Equal(t, "event flags", r.EventFlags(), 0)
		Check(t, r.Manager.Apply(Must(flags.Parse("spin"))(t)))
		Equal(t, "after Apply", flagsInForce(r), 1)
	})
}

func TestResetByAnotherLibrary(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		old := fixture.New(t, driver, flags.Block)
		queue := old.Queue()
		old.Launch(queue, 20*time.Millisecond)
		Check(t, old.WaitStream(t.Context(), queue.Stream)) // so that the waits own events
		Check(t, driver.PrimaryCtxReset(0))

		WantError(t, old.Do(driver.CtxSynchronize), cudactx.ErrReset, cuda.ErrorContextIsDestroyed)
		s := fixture.Status(t, old.Manager)
		Equal(t, "reset", s.WasReset, true)
		Equal(t, "drifted", s.Drifted, true)
		Equal(t, "active", s.Active, false)

		fresh := fixture.Retain(t, old.Manager)
		Equal(t, "flags", flagsInForce(fresh), 4)
		WantError(t, old.WaitStream(t.Context(), queue.Stream), cudactx.ErrReset)
		WantError(t, old.Do(func() error { return nil }), cudactx.ErrReset)
		Check(t, old.Release())
		Check(t, fresh.Synchronize(t.Context()))
		Equal(t, "reset", fixture.Status(t, old.Manager).WasReset, false)
		Check(t, fresh.Release())
		Equal(t, "active", fixture.Status(t, old.Manager).Active, false)
	})
}

func TestResetRefusesWhileHeld(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Block)
		WantError(t, r.Manager.Reset(t.Context(), 0), cudactx.ErrHeld)
		WantError(t, fixture.Open(t, driver).Reset(t.Context(), 0), cudactx.ErrHeld)

		Must(driver.PrimaryCtxRetain(0))(t)
		Check(t, r.Release())
		Check(t, r.Manager.Reset(t.Context(), 0))
		s := fixture.Status(t, r.Manager)
		Equal(t, "active", s.Active, false)
		Equal(t, "the mode", s.Actual, flags.Block)
		Check(t, driver.PrimaryCtxRelease(0))
	})
}

func TestDoKeepsTheContextCurrent(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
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
		r := fixture.New(t, driver, flags.Keep)
		own := errors.New("the caller's own error")
		Equal(t, "error", r.Do(func() error { return own }), own)
		for name, end := range map[string]func(){"return": func() {}, "panic": func() { panic(own) }, "Goexit": runtime.Goexit} {
			left := make(chan cuda.Context)
			go func() {
				runtime.LockOSThread()
				defer func() {
					if value := recover(); (value != nil) != (name == "panic") {
						t.Errorf("%s: recovered %v", name, value)
					}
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
		Equal(t, "active", fixture.Status(t, r.Manager).Active, false)
	})
}

func TestReleaseWaitsForNoDoAndPullsNothingFromUnderIt(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := fixture.New(t, driver, flags.Keep)
		Check(t, r.Do(func() error {
			Check(t, r.Release())
			Check(t, r.Manager.Close())
			return driver.CtxSynchronize()
		}))
		_, active, _ := driver.PrimaryCtxState(0)
		Equal(t, "active after Do", active, false)

		Check(t, r.Release())
		Check(t, r.Manager.Close())
		Equal(t, "handle", r.Handle(), 0)
		WantError(t, r.Do(driver.CtxSynchronize), cudactx.ErrReleased)
		WantError(t, r.Synchronize(t.Context()), cudactx.ErrReleased)
		WantError(t, r.SetMode(flags.Spin), cudactx.ErrReleased)
		WantError(t, r.Manager.Apply(flags.Policy{}), cudactx.ErrClosed)
		_, err := r.Manager.Retain(t.Context(), 0)
		WantError(t, err, cudactx.ErrClosed)
		_, err = r.Manager.Status()
		WantError(t, err, cudactx.ErrClosed)
	})
}
