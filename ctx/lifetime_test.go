package cudactx_test

// One life of a context and the next, also on drivers that lack some calls.

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

func TestLimitIsSetOnceInAContextsLife(t *testing.T) {
	const size = 4 << 20
	for _, spec := range []cudatest.Machine{cudatest.Server(1), cudatest.OldDriver(1)} {
		sim, limit := simulate(t, spec), cudactx.WithLimit(cuda.LimitPrintfFIFOSize, size)
		sim.foreignRetain(0, 0)
		manager := sim.open(cudactx.WithLimit(cuda.LimitPrintfFIFOSize, 1<<20), limit)
		gpu := Must(manager.Retain(t.Context(), 0))(t)
		Check(t, gpu.Do(func() error { return Must(kernel.Load(sim.Driver()))(t).On(0).Print() }))
		Check(t, gpu.Release())
		for _, m := range []*cudactx.Manager{manager, sim.open(limit)} {
			Check(t, Must(m.Retain(t.Context(), 0))(t).Release())
		}
		err := ErrorOf(sim.open(cudactx.WithLimit(cuda.LimitPrintfFIFOSize, 2*size)).Retain(t.Context(), 0))
		WantError(t, err, cuda.ErrorInvalidValue)
		WantText(t, err.Error(), "until a kernel has used printf")

		Check(t, sim.Driver().PrimaryCtxReset(0))
		sim.foreignRetain(0, 0)
		Must(manager.Retain(t.Context(), 0))(t)
		Equal(t, "the limit in the next life", sim.State(0).Limits[cuda.LimitPrintfFIFOSize], size)
	}
}

func TestResetAndRetainByAnotherLibraryBeforeCUDA12(t *testing.T) {
	for _, retainAgain := range []bool{true, false} {
		spec := cudatest.Server(1)
		spec.Version = 11080
		sim := simulate(t, spec)
		manager := sim.open(cudactx.WithMode(flags.Block))
		old := Must(manager.Retain(t.Context(), 0))(t)
		Check(t, sim.Driver().PrimaryCtxReset(0))
		sim.foreignRetain(0, 0)
		Must(sim.open().Retain(t.Context(), 0))(t) // whose memory takes the addresses of the old

		if retainAgain {
			fresh := Must(manager.Retain(t.Context(), 0))(t)
			Check(t, fresh.WaitStream(t.Context(), sim.stream(fresh, 0)))
			sim.wantFlags("4")
			WantError(t, old.WaitStream(t.Context(), 0), cudactx.ErrReset)
		}
		events, streams := sim.count("cuEventDestroy"), sim.count("cuStreamDestroy")
		Check(t, old.Release())
		Equal(t, "dangling handles destroyed", events.Load()+streams.Load(), 0)
	}
}

func TestOneByteTellsLivesApartHoweverOftenTheContextIsRetained(t *testing.T) {
	sim := simulate(t, cudatest.OldDriver(1))
	sim.foreignRetain(0, 0)
	allocations := sim.count("cuMemAlloc")
	for range 3 {
		Check(t, Must(sim.open().Retain(t.Context(), 0))(t).Release())
	}
	Equal(t, "allocations", allocations.Load(), 1)
}

func TestCallThatAnswersNotSupportedCountsAsAbsent(t *testing.T) {
	for _, calls := range [][]string{
		{"cuCtxGetId"}, {"cuCtxGetId", "cuMemAlloc"}, {"cuCtxGetId", "cuPointerGetAttribute"}, {"cuCtxGetFlags"},
		{"cuCtxRecordEvent"}, {"cuDeviceCanAccessPeer"}, {"cuCtxEnablePeerAccess"},
		{"cuThreadExchangeStreamCaptureMode"}, {"cuStreamIsCapturing"}, {"cuEventElapsedTime"},
	} {
		t.Run(calls[len(calls)-1], func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := server(t, 2)
				for _, name := range calls {
					sim.Fail(name, cudatest.AnyDevice, cuda.ErrorNotSupported)
				}
				manager := sim.open(cudactx.WithMode(flags.Block), cudactx.WithPeerAccess())
				gpu := Must(manager.RetainAll(t.Context()))(t)[0]
				stream, event := sim.stream(gpu, ms), sim.event(gpu)
				Check(t, sim.Driver().EventRecord(event, stream))
				Check(t, gpu.WaitEvent(t.Context(), event))
				Check(t, gpu.WaitStream(t.Context(), stream))
				Check(t, gpu.Synchronize(t.Context()))
				s := fixture.Status(t, manager)
				Check(t, s.Err)
				Equal(t, "mode", s.Actual, flags.Block)
			})
		})
	}
}

func TestOpensThatTimeOutLeaveOneGoroutine(t *testing.T) {
	for _, call := range []string{"cuInit", "cuDeviceGetName", setFlagsCall} {
		synctest.Test(t, func(t *testing.T) {
			sim := server(t, 1)
			defer sim.Stall(call, cudatest.AnyDevice)()
			after := func(opens int) int {
				for range opens {
					_, err := cudactx.Open(inASecond(t), cudactx.WithDriver(sim.Driver()), cudactx.WithMode(flags.Block))
					WantError(t, err, context.DeadlineExceeded)
				}
				time.Sleep(time.Second)
				return Goroutines()
			}
			if first, later := after(1), after(50); later > first+10 { // other tests' may come and go
				t.Errorf("with %s hung, %d goroutines became %d", call, first, later)
			}
		})
	}
}
