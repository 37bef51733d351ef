package cudactx_test

// Changes of mode that overlap, fail or meet a hung device, on a fake clock.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// begin runs fn until it blocks. The function returned waits for its result.
func begin(fn func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	synctest.Wait()
	return func() error { return <-result }
}

func beginApply(t *testing.T, manager *cudactx.Manager, text string) func() error {
	parsed := policy(t, text)
	return begin(func() error { return manager.Apply(parsed) })
}

func TestFailedApplyBesideAnotherManager(t *testing.T) {
	for name, c := range map[string]struct {
		options []cudactx.Option
		flags   string
	}{
		"that leaves the context alone": {[]cudactx.Option{cudactx.WithMode(flags.Yield), cudactx.WithForeignContextsKept()}, "4 4"},
		"that adds a bit":               {[]cudactx.Option{cudactx.WithFlags(flags.SyncMemoryOps)}, "84 84"},
		"that sets its own mode":        {[]cudactx.Option{cudactx.WithOverride("0", flags.Yield)}, "2 4"},
		"that wants the same mode":      {[]cudactx.Option{cudactx.WithOverride("0", flags.Spin)}, "1 4"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := server(t, 2)
				other := sim.open(c.options...)
				sim.foreignRetain(0, 0)
				manager := sim.open(cudactx.WithMode(flags.Block))
				resume := sim.Stall(setFlagsCall, 1)
				applied := beginApply(t, manager, "spin")
				Must(other.Retain(t.Context(), 0))(t)
				WantError(t, applied(), context.DeadlineExceeded)
				resume()
				synctest.Wait()
				sim.wantFlags(c.flags)
			})
		})
	}
}

func TestTwoManagersFailInEitherOrder(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		synctest.Test(t, func(t *testing.T) {
			sim := server(t, 3)
			managers := [...]*cudactx.Manager{sim.open(cudactx.WithMode(flags.Block)), sim.open()}
			fail := [...]chan struct{}{make(chan struct{}), make(chan struct{})}
			sim.Intercept(func(c cudatest.Call) cuda.Result {
				if c.Name != setFlagsCall || c.Ordinal == 0 {
					return 0
				}
				<-fail[c.Ordinal-1]
				return cuda.ErrorUnknown
			})
			applied := [...]func() error{beginApply(t, managers[0], "0,1=spin"), beginApply(t, managers[1], "0,2=yield")}
			sim.wantFlags("2 4 4")
			for _, i := range order {
				close(fail[i])
				WantError(t, applied[i](), cuda.ErrorUnknown)
			}
			sim.wantFlags("4 4 4")
		})
	}
}

func TestEachChangeHasItsOwnTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 2)
		manager := sim.open(cudactx.WithMode(flags.Block))
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		resume, start := sim.Stall("", 1), time.Now()
		changes := []func() error{begin(manager.Reapply), begin(manager.Reapply), beginApply(t, manager, "yield"), begin(manager.Reapply)}
		Check(t, gpu.SetMode(flags.Spin))
		Equal(t, "time for SetMode", time.Since(start), 0)
		for _, result := range changes {
			WantError(t, result(), context.DeadlineExceeded)
		}
		Equal(t, "time for them all", time.Since(start), 5*time.Second)
		resume()
		synctest.Wait()
		sim.wantFlags("1 4")
		Equal(t, "policy", manager.Policy().String(), "block,0=spin")
		Check(t, Must(manager.Status())(t)[1].Err)
	})
}

func TestChangeIsNotFailedByADeviceThatItLeavesAsItIs(t *testing.T) {
	for _, trouble := range []func(machine) func(){
		func(sim machine) func() { return sim.Stall("", 0) },
		func(sim machine) func() { return sim.Fail("", 0, cuda.ErrorUnknown) },
	} {
		synctest.Test(t, func(t *testing.T) {
			sim := server(t, 2)
			manager := sim.open(cudactx.WithMode(flags.Block))
			defer trouble(sim)()
			start := time.Now()
			Check(t, manager.Apply(policy(t, "block,1=spin")))
			sim.wantFlags("4 1")
			Below(t, "the time that it took", time.Since(start), time.Second)

			start = time.Now()
			Check(t, manager.Apply(policy(t, "1=yield")))
			Check(t, manager.Reapply())
			sim.wantFlags("4 2")
			Equal(t, "time with the device not named", time.Since(start), 0)
		})
	}
}

func TestRepeatedModeIsPutBackInForce(t *testing.T) {
	sim := server(t, 2)
	manager := sim.open(cudactx.WithMode(flags.Block))
	Check(t, sim.Driver().PrimaryCtxSetFlags(0, 1))
	sim.open(cudactx.WithOverride("1", flags.Yield))
	Check(t, manager.Apply(policy(t, "block")))
	sim.wantFlags("4 4")
}

func TestLastChangeCalledWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 3)
		manager := sim.open(cudactx.WithMode(flags.Block))
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		resume := sim.Stall(setFlagsCall, 2)
		slow := beginApply(t, manager, "spin")
		Check(t, manager.Apply(policy(t, "0,1=yield")))
		Check(t, gpu.SetMode(flags.Auto))
		resume()
		Check(t, slow())
		sim.wantFlags("0 2 1")
		Equal(t, "policy", manager.Policy().String(), "0,1=yield,0=auto")
		Equal(t, "mode", gpu.Mode(), flags.Auto)
	})
}

func TestAChangeDuringAReleaseIsWrittenAfterIt(t *testing.T) {
	for _, last := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			sim := server(t, 1)
			holder, other := sim.open(cudactx.WithMode(flags.Block)), sim.open()
			gpu := Must(holder.Retain(t.Context(), 0))(t)
			if !last {
				sim.foreignRetain(0, 4)
			}
			resume := sim.Stall("cuDevicePrimaryCtxRelease", 0)
			released := begin(gpu.Release)
			Check(t, other.Apply(policy(t, "spin")))
			sim.wantFlags("4")
			resume()
			Check(t, released())
			sim.wantFlags("1")
		})
	}
}

// Apply passes over a context that is left alone, which can go before the change is committed.
func TestARetainDuringAChangeGetsItsMode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 2)
		sim.foreignRetain(0, 1)
		manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithForeignContextsKept())
		resume := sim.Stall(setFlagsCall, 1)
		applied := beginApply(t, manager, "yield")
		Check(t, sim.Driver().PrimaryCtxRelease(0))
		Must(manager.Retain(t.Context(), 0))(t)
		resume()
		Check(t, applied())
		sim.wantFlags("2 2")
	})
}

func TestAWriteThatWorksAndStillFailsIsUndoneBeforeApplyReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 1)
		manager, writes := sim.open(cudactx.WithMode(flags.Block)), sim.count(setFlagsCall)
		sim.Intercept(func(c cudatest.Call) cuda.Result {
			time.Sleep(ms)
			if c.Name != setFlagsCall || writes.Load() != 1 {
				return 0
			}
			Equal(t, "write", sim.Driver().PrimaryCtxSetFlags(0, 1), nil)
			return cuda.ErrorUnknown
		})
		WantError(t, manager.Apply(policy(t, "spin")), cuda.ErrorUnknown)
		sim.wantFlags("4")
		time.Sleep(time.Second)
	})
}

func TestAFailedOpenClearsOnlyTheBitsThatItAdded(t *testing.T) {
	sim := server(t, 3)
	Check(t, sim.Driver().Init())
	Check(t, sim.Driver().PrimaryCtxSetFlags(1, cuda.ContextFlags(flags.SyncMemoryOps)))
	sim.Fail(setFlagsCall, 2, cuda.ErrorUnknown)
	_, err := cudactx.Open(t.Context(), cudactx.WithDriver(sim.Driver()), cudactx.WithFlags(flags.SyncMemoryOps))
	WantError(t, err, cuda.ErrorUnknown)
	sim.wantFlags("0 80 0")
}

func TestAChangeInProgressIsNoDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := server(t, 2)
		manager := sim.open(cudactx.WithMode(flags.Block))
		resume := sim.Stall(setFlagsCall, 1)
		applied := beginApply(t, manager, "spin")
		status := Must(manager.Status())(t)[0]
		Equal(t, "mode", status.Actual, flags.Spin)
		Equal(t, "drifted", status.Drifted, false)
		resume()
		Check(t, applied())
	})
}

// However changes and retains overlap and fail, the flags end up as the policy says.
func TestRandomOverlappingChanges(t *testing.T) {
	t.Parallel()
	const devices = 3
	modes := []flags.Mode{flags.Auto, flags.Spin, flags.Yield, flags.Block}
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			sim := server(t, devices)
			manager := sim.open(cudactx.WithMode(flags.Block))
			gpu := Must(manager.Retain(t.Context(), 0))(t)
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			dice := func(sides int) int {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(sides)
			}
			remove := sim.Intercept(func(c cudatest.Call) cuda.Result {
				time.Sleep(time.Duration(dice(20)) * ms)
				if c.Name == setFlagsCall && c.Ordinal == devices-1 && dice(3) == 0 {
					return cuda.ErrorUnknown
				}
				return 0
			})
			var group sync.WaitGroup
			for range 6 {
				mode, action := modes[dice(len(modes))], dice(6)
				whole := policy(t, mode.String())
				group.Go(func() { // errors are expected, and the state below is what counts
					time.Sleep(time.Duration(dice(100)) * ms)
					switch action {
					case 0:
						_ = gpu.SetMode(mode)
					case 1:
						_ = manager.Reapply()
					case 2:
						if c, err := manager.Retain(t.Context(), 1); err == nil {
							_ = c.Release()
						}
					default:
						_ = manager.Apply(whole)
					}
				})
			}
			group.Wait()
			remove()
			alone := server(t, devices)
			alone.open(cudactx.WithPolicy(manager.Policy()))
			for _, s := range Must(manager.Status())(t)[:devices-1] { // the last may have failed its rollback
				what := fmt.Sprintf("with seed %d, device %d's ", seed, s.Ordinal)
				Equal(t, what+"mode", s.Actual, s.Wanted)
				Equal(t, what+"flags", sim.State(s.Ordinal).Flags, alone.State(s.Ordinal).Flags)
			}
		})
	}
}
