//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package cudatest_test

import (
	"testing"

	"github.com/ebitengine/purego"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestHostFunctionRunsAfterTheWork(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		queue, event := Must(Must(kernel.Load(d))(t).NewQueue())(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		called := make(chan uintptr, 1)
		function := purego.NewCallback(func(argument uintptr) { called <- argument })
		Check(t, queue.Busy(running))
		Check(t, d.EventRecord(event, queue.Stream))
		Check(t, Must(d.Func("cuLaunchHostFunc"))(t).Call(uintptr(queue.Stream), function, 7))
		Equal(t, "argument", <-called, 7)
		Equal(t, "the work is done", Must(d.EventQuery(event))(t), true)
	})
}
