package finder

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// Each sample of "ps --watch" has an inspector of its own.
func TestAStuckProcessHoldsOneThreadAcrossInspectors(t *testing.T) {
	f, clock := newFinder()
	stuck, _ := livetest.Start(t, "driver")
	var reads atomic.Int32
	unstick := make(chan struct{})
	for range 5 {
		in := f.NewInspector()
		in.Open = func(procfs.Proc) (*Process, error) {
			reads.Add(1)
			clock.Advance(InspectTimeout)
			<-unstick
			return nil, procfs.ErrGone
		}
		WantError(t, ErrorOf(in.Inspect(stuck)), ErrNoAnswer)
	}
	close(unstick)
	Eventually(t, "an answer", func() bool { return ErrorOf(f.NewInspector().Inspect(stuck)) == nil })
	Equal(t, "reads while it was stuck", reads.Load(), 1)
}

func TestOneUserCannotTakeAllThreadsOrAllTime(t *testing.T) {
	f, _ := newFinder()
	in := f.NewInspector()
	for pid := range live.PID(maxOverdue) {
		f.overdue.add(pid, 1)
	}
	in.spent[2] = maxOverdue * InspectTimeout
	Equal(t, "who may", fmt.Sprint(in.mayTry(100, 1), in.mayTry(100, 2), in.mayTry(100, 3)), "false false true")
	in.beginScan()
	Equal(t, "who may at the next scan", fmt.Sprint(in.mayTry(100, 1), in.mayTry(100, 2)), "false true")
}
