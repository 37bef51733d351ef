package thread_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/thread"
)

const popCall = "cuCtxPopCurrent"

func twoContexts(t *testing.T) (sim *cudatest.Sim, callers, ours cuda.Context) {
	sim = cudatest.New(cudatest.Server(2))
	Check(t, sim.Driver().Init())
	return sim, Must(sim.Driver().PrimaryCtxRetain(0))(t), Must(sim.Driver().PrimaryCtxRetain(1))(t)
}

func TestFailedPopLeavesTheCallersContextCurrent(t *testing.T) {
	for _, popsAnyway := range []bool{false, true} {
		sim, callers, ours := twoContexts(t)
		driver := sim.Driver()
		outer, inner := thread.Bind(driver, callers), thread.Bind(driver, ours)
		Must(outer.Enter())(t)
		Must(inner.Enter())(t)
		var remove func()
		remove = sim.Intercept(func(cudatest.Call) cuda.Result {
			if remove(); popsAnyway {
				Must(driver.CtxPop())(t)
			}
			return cuda.ErrorUnknown
		})
		WantFailureIf(t, popsAnyway, "leaving", inner.Leave(callers))
		Equal(t, "current", Must(driver.CtxCurrent())(t), callers)
		Check(t, outer.Leave(0))
		Equal(t, "bound threads", sim.BoundThreads(), 0)
	}
}

func TestThreadThatCannotBePutBackRunsNoOtherGoroutine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that others would get this very thread
	for _, call := range []string{popCall, "cuThreadExchangeStreamCaptureMode"} {
		sim, _, ours := twoContexts(t)
		driver, left, checked := sim.Driver(), make(chan error), make(chan struct{})
		repair := func() {}
		go func() {
			left <- thread.Bind(driver, ours).Run(func() error {
				repair = sim.Fail(call, cudatest.AnyDevice, cuda.ErrorUnknown)
				return nil
			})
			<-checked
		}()
		err := <-left
		repair()
		WantError(t, err, cuda.ErrorUnknown)
		WantText(t, err.Error(), "keeps it")

		var group sync.WaitGroup
		var affected atomic.Int32
		for range 20 {
			group.Go(func() {
				current, _ := driver.CtxCurrent()
				if mode, _ := driver.ExchangeCaptureMode(cuda.CaptureGlobal); current != 0 || mode != cuda.CaptureGlobal {
					affected.Add(1)
				}
			})
		}
		group.Wait()
		Equal(t, "goroutines affected by a failed "+call, affected.Load(), 0)
		close(checked)
	}
}
