package tally

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAsAStandIn(t *testing.T) { livetest.RunStandIn(t) }

const sampleTime = time.Second

func newFinder() (*finder.Finder, *livetest.Clock) {
	fs, clock := livetest.NewMachine()
	return finder.New(fs), clock
}

// find returns a process from a snapshot, or one with no state.
func find(s *live.Snapshot, pid live.PID) live.Process {
	if i := slices.IndexFunc(s.Processes, func(p live.Process) bool { return p.PID == pid }); i >= 0 {
		return s.Processes[i]
	}
	return live.Process{}
}

// sleepThroughSample counts 500 waits that have together slept for 90% of a sample.
func sleepThroughSample(p *counters.Page) {
	p.Slots[5].Waits[counters.Stream].Add(500)
	p.Slots[5].Asleep[counters.Stream].Add(int64(sampleTime * 9 / 10))
}

func TestEveryKindOfProcessIsFoundAndNamed(t *testing.T) {
	const underRun = shim.SettingsVariable + "=default"
	cases := []struct {
		steps     string // if they end in "sleep", the page shows waits that sleep during the sample
		variables []string
		state     counters.State
		cause     string
	}{
		{"page", nil, "", ""},
		{"driver", nil, counters.Unwrapped, ""},
		{"stage", []string{underRun}, "", ""},
		{"stage shim", []string{underRun}, "", ""},
		{"shim page sleep", nil, counters.Sleeping, ""},
		{"driver", []string{underRun}, counters.Bypassed, ""},
		{"child driver", []string{underRun}, counters.Bypassed, ""},
		{"driver stage", []string{underRun}, counters.Unwrapped, "did not load one"},
		{"driver stage shim", []string{underRun}, counters.Idle, ""},
		{"driver stage shim", []string{underRun, shim.DisableVariable + "=1"}, counters.Unwrapped, shim.DisableVariable + " turns"},
		{"driver stage shim", []string{underRun, shim.DisableVariable + "=0"}, counters.Idle, ""},
		{"driver page newer", nil, counters.Unknown, "It runs under the shim, but its counters are another release's"},
		{"driver shim page", nil, counters.Idle, ""},
		{"driver shim page sleep", nil, counters.Sleeping, ""},
		{"driver shim page unredirected sleep", nil, counters.FlagOnly, ""},
		{"driver shim page newer", nil, counters.Unknown, "another release"},
		{"driver shim page nameless", nil, counters.Unknown, "damaged"},
		{"driver shim page close", nil, counters.Unknown, "closed the descriptor"},
		{"driver shim unsealed", nil, counters.Unknown, "counters"},
		{"driver shim unsealed shrink", nil, counters.Unknown, "counters"},
		{"driver shim page child driver shim inherited sleep", nil, counters.Idle, ""},
	}
	f, clock := newFinder()
	var pids, sleepers []live.PID
	for _, c := range cases {
		steps, sleeps := strings.CutSuffix(c.steps, " sleep")
		pid, first := livetest.Start(t, steps, c.variables...)
		if pids = append(pids, pid); sleeps {
			sleepers = append(sleepers, first.PID())
		}
	}
	clock.OnSleep = func() {
		for _, pid := range sleepers {
			livetest.WritePage(t, f.Proc(pid), sleepThroughSample)
		}
	}
	snapshot := Must(Sample(t.Context(), f, nil, sampleTime))(t)
	for i, c := range cases {
		p := find(snapshot, pids[i])
		Equal(t, fmt.Sprint(c.steps, c.variables), p.State, c.state)
		if c.cause == "" {
			Equal(t, c.steps+": the cause", p.Cause, "")
		}
		WantText(t, p.Cause, c.cause)
	}
}

func TestFiguresAreEachProcesssOwn(t *testing.T) {
	f, clock := newFinder()
	sleeper, _ := livetest.Start(t, "driver shim page second-device-spins")
	idler, _ := livetest.Start(t, "driver shim page")
	clock.OnSleep = func() { livetest.WritePage(t, f.Proc(sleeper), sleepThroughSample) }
	snapshot := Must(Sample(t.Context(), f, []live.PID{idler, sleeper, idler}, sampleTime))(t)
	p := find(snapshot, sleeper)
	Equal(t, "processes", len(snapshot.Processes), 2)
	Equal(t, "the last word", p.Command[len(p.Command)-1], "two words")
	Equal(t, "the mode", counters.ModeText(p.Devices), "0=adaptive,1=spin")
	Equal(t, "cores saved", p.Saved, min(0.9, maxCPU(t, f, sleeper)))
	Equal(t, "waits per second", p.Activity.WaitsPerSecond, 500)
	Equal(t, "the saving in all", snapshot.Saved, p.Saved)
	Equal(t, "the idler's totals", *find(snapshot, idler).Totals, counters.Totals{})
}

// maxCPU returns the most that a process can save, which is under a core if the tests run with a small quota.
func maxCPU(t *testing.T, f *finder.Finder, pid live.PID) float64 {
	p := Must(finder.Open(f.Proc(pid)))(t)
	defer p.Close()
	return p.Limits.MaxCPU()
}

func TestNoMoreIsSavedThanThereAreCores(t *testing.T) {
	runtime.LockOSThread() // until the thread ends, since its children inherit the one core
	var cores, one unix.CPUSet
	Check(t, unix.SchedGetaffinity(0, &cores))
	for core := 0; one.Count() == 0; core++ {
		if cores.IsSet(core) {
			one.Set(core)
		}
	}
	Check(t, unix.SchedSetaffinity(0, &one))
	const steps = "driver shim page pause slept-a-year another-slept-a-year"
	first, firstStandIn := livetest.Start(t, steps)
	second, secondStandIn := livetest.Start(t, steps)
	f, clock := newFinder()
	clock.OnSleep = func() { firstStandIn.NextSteps(t); secondStandIn.NextSteps(t) }
	snapshot := Must(Sample(t.Context(), f, []live.PID{first, second}, sampleTime))(t)
	Equal(t, "cores saved by each, and in all", fmt.Sprint(find(snapshot, first).Saved, find(snapshot, second).Saved, snapshot.Saved), "1 1 1")
}

func TestJunkInAPageDoesNoHarm(t *testing.T) {
	f, clock := newFinder()
	pid, _ := livetest.Start(t, "driver shim page junk")
	random := rand.NewChaCha8([32]byte{1})
	clock.OnSleep = func() { livetest.WritePage(t, f.Proc(pid), func(p *counters.Page) { livetest.Scribble(p, random) }) }
	for range 20 {
		p := find(Must(Sample(t.Context(), f, []live.PID{pid}, time.Millisecond))(t), pid)
		NotEqual(t, "its state", p.State, "")
		Between(t, "cores saved", p.Saved, 0, float64(runtime.NumCPU()))
	}
}

func TestProcessesThatCannotBeShown(t *testing.T) {
	f, clock := newFinder()
	stays, _ := livetest.Start(t, "driver")
	ends, standIn := livetest.Start(t, "driver shim page")
	noDriver, _ := livetest.Start(t, "page")
	clock.OnSleep = func() { standIn.Kill(t) }
	snapshot, err := Sample(t.Context(), f, []live.PID{stays, ends, noDriver, 1 << 30}, sampleTime)
	WantText(t, err.Error(), fmt.Sprintf("process %d: it is not running", ends), "process 1073741824: it is not running",
		fmt.Sprintf("process %d: it has not loaded the CUDA driver", noDriver))
	if len(snapshot.Processes) != 1 || snapshot.Processes[0].PID != stays {
		t.Errorf("got %+v, want process %d alone", snapshot.Processes, stays)
	}
}
