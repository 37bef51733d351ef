package finder

import (
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func workersOf(ids []live.PID) []live.PID {
	f, _ := newFinder()
	return f.NewInspector().Workers(ids)
}

func TestALaunchersIDStandsForItsWorkers(t *testing.T) {
	const worker = "driver shim page"
	for steps, wantWorker := range map[string]bool{
		"child " + worker:                         true,
		"child child " + worker:                   true,
		"driver shim child " + worker:             true,
		"driver shim page unused child " + worker: true,
		"driver child " + worker:                  true,
		"child driver":                            true,
		worker + " child " + worker:               false,
		worker + " close child " + worker:         false,
		"driver child driver":                     false,
		"driver shim child driver shim":           false,
	} {
		last, cmd := livetest.Start(t, steps)
		want := cmd.PID()
		if wantWorker {
			want = last
		}
		Equal(t, steps, fmt.Sprint(workersOf([]live.PID{cmd.PID()})), fmt.Sprint([]live.PID{want}))
	}
}

func TestAChildWithItsParentsPageIsNoWorker(t *testing.T) {
	child, launcher := livetest.Start(t, "child driver shim page child driver shim inherited")
	worker := Must(Host().Proc(child).Stat())(t).Parent
	Equal(t, "the workers", fmt.Sprint(workersOf([]live.PID{launcher.PID()})), fmt.Sprint([]live.PID{worker}))
}

func TestEachWorkerComesOnce(t *testing.T) {
	worker, launcher := livetest.Start(t, "child driver shim page")
	threads := Host().Proc(worker).Threads()
	Above(t, "its threads", len(threads), 1)
	const absent = 1 << 30
	got := workersOf(slices.Concat([]live.PID{absent, launcher.PID()}, threads))
	Equal(t, "the processes", fmt.Sprint(got), fmt.Sprint([]live.PID{worker, absent}))
}

func TestAProcessThatCannotBeInspectedIsNotPassedOver(t *testing.T) {
	withRefused := func(refused, id live.PID) string {
		f, _ := newFinder()
		in := f.NewInspector()
		in.Open = func(proc procfs.Proc) (*Process, error) {
			if proc.PID == refused {
				return nil, fs.ErrPermission
			}
			return Open(proc)
		}
		return fmt.Sprint(in.Workers([]live.PID{id}))
	}
	worker, cmd := livetest.Start(t, "driver child driver shim page")
	launcher := cmd.PID()
	both := fmt.Sprint([]live.PID{min(launcher, worker), max(launcher, worker)})
	Equal(t, "below one that has loaded the driver", withRefused(worker, launcher), both)
	Equal(t, "the one that was named", withRefused(launcher, launcher), both)
	worker, cmd = livetest.Start(t, "child driver shim page")
	Equal(t, "below a shell", withRefused(worker, cmd.PID()), fmt.Sprint([]live.PID{worker}))
}
