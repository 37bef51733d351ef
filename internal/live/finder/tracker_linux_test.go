package finder

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// track follows one process, after a first refresh. It counts the inspections from then on.
func track(t *testing.T, f *Finder, pid live.PID) (tracker *Tracker, inspections *int) {
	tracker, inspections = f.NewTracker(), new(int)
	tracker.Named = []live.PID{pid}
	t.Cleanup(tracker.Close)
	refreshed(t, tracker)
	tracker.Inspector.Open = func(proc procfs.Proc) (*Process, error) { *inspections++; return Open(proc) }
	return tracker, inspections
}

func refreshed(t *testing.T, tracker *Tracker) []*Entry {
	current, _, err := tracker.Refresh()
	Check(t, err)
	return current
}

// A new set of cores changes nothing in the process's stat, so only the next inspection by the clock finds it.
func TestAProcessIsInspectedAgainOnlyFromTimeToTime(t *testing.T) {
	pid, _ := livetest.Start(t, "driver shim page")
	for age, interval := range map[time.Duration]time.Duration{time.Second: 3 * time.Second, 24 * time.Hour: maxProfileAge} {
		f, clock := newFinder()
		clock.SetAge(Must(f.Proc(pid).Stat())(t), age)
		tracker, inspections := track(t, f, pid)
		clock.Advance(interval)
		Equal(t, "processes", len(refreshed(t, tracker)), 1)
		Equal(t, fmt.Sprint("inspections up to ", interval), *inspections, 0)
		clock.Advance(time.Millisecond)
		refreshed(t, tracker)
		Equal(t, fmt.Sprint("inspections after ", interval), *inspections, 1)
	}
}

func TestAProcessThatHasNotRunIsNotRead(t *testing.T) {
	f, _ := newFinder()
	if !f.IsOurs() {
		t.Skip("needs the /proc of this PID namespace")
	}
	cmd := exec.CommandContext(t.Context(), "sleep", "1000")
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	pid := live.PID(cmd.Process.Pid)
	tracker, _ := track(t, f, pid)
	Eventually(t, "a refresh that leaves it alone", func() bool {
		tracker.Entry(pid).Stat.Name = "as before"
		refreshed(t, tracker)
		return tracker.Entry(pid).Stat.Name == "as before"
	})
}

func TestHelpersOfAJobWithoutTheShim(t *testing.T) {
	for context, want := range map[bool]string{true: "[true false false true true false]", false: "[false false false false false false]"} {
		tracker := &Tracker{entries: map[live.PID]*Entry{}}
		var processes []live.Process
		// A launcher at rest, a busy one, a worker, its loader, a loader below a shell, and a stranger.
		for _, p := range []struct {
			pid, parent live.PID
			cpu         float64
		}{{1, 0, 0}, {2, 1, 1}, {3, 2, 1}, {4, 3, 1}, {6, 5, 1}, {7, 1, 0}} {
			process := &Process{State: counters.Unwrapped, Mapped: procfs.Mapped{Context: context && p.pid == 3}}
			tracker.entries[p.pid] = &Entry{Stat: procfs.Stat{Parent: p.parent}, Process: process}
			processes = append(processes, live.Process{PID: p.pid, Activity: counters.Activity{CPU: p.cpu}})
		}
		tracker.entries[5] = &Entry{Stat: procfs.Stat{Parent: 3}}
		tracker.MarkHelpers(processes)
		var helpers []bool
		for _, p := range processes {
			helpers = append(helpers, p.Helper)
		}
		Equal(t, fmt.Sprint("helpers, where a context shows: ", context), fmt.Sprint(helpers), want)
	}
}
