package live

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const sampleTime = 200 * time.Millisecond

// find returns the process from a snapshot, or one with no state.
func (s *Snapshot) find(pid PID) Process {
	if i := slices.IndexFunc(s.Processes, func(p Process) bool { return p.PID == pid }); i >= 0 {
		return s.Processes[i]
	}
	return Process{}
}

func TestEveryKindOfProcessIsFoundAndNamed(t *testing.T) {
	const underRun = shim.SettingsVariable + "=default"
	cases := []struct {
		steps     string
		variables []string
		state     counters.State
		advice    string
	}{
		{"page", nil, "", ""},
		{"driver", nil, counters.Unwrapped, "cudactx run"},
		{"stage", []string{underRun}, "", ""},
		{"stage shim", []string{underRun}, "", ""},
		{"shim page sleep", nil, counters.Sleeping, ""},
		{"driver", []string{underRun}, counters.Bypassed, "LD_PRELOAD"},
		{"child driver", []string{underRun}, counters.Bypassed, "LD_PRELOAD"},
		{"driver stage", []string{underRun}, counters.Unwrapped, "did not load one"},
		{"driver stage shim", []string{underRun}, counters.Idle, ""},
		{"driver stage shim", []string{underRun, shim.DisableVariable + "=1"}, counters.Unwrapped, shim.DisableVariable + " turns"},
		{"driver stage shim", []string{underRun, shim.DisableVariable + "=0"}, counters.Idle, ""},
		{"driver page newer", nil, counters.Unknown, "It runs under the shim, but its counters are another release's"},
		{"driver shim page", nil, counters.Idle, ""},
		{"driver shim page sleep", nil, counters.Sleeping, ""},
		{"driver shim page sleep unredirected", nil, counters.FlagOnly, "could not redirect"},
		{"driver shim page sleep newer", nil, counters.Unknown, "another release"},
		{"driver shim page sleep nameless", nil, counters.Unknown, "damaged"},
		{"driver shim page sleep close", nil, counters.Unknown, "closed the descriptor"},
		{"driver shim unsealed sleep", nil, counters.Unknown, "counters"},
		{"driver shim unsealed shrink", nil, counters.Unknown, "counters"},
		{"driver shim page sleep child driver shim inherited", nil, counters.Idle, ""},
	}
	var pids []PID
	for _, c := range cases {
		pid, _ := startStandIn(t, c.steps, c.variables...)
		pids = append(pids, pid)
	}
	var snapshot *Snapshot
	Eventually(t, "a sample in which the sleepers got to run", func() bool {
		snapshot = Must(Sample(t.Context(), nil, sampleTime))(t)
		for i, c := range cases {
			if c.state == counters.Sleeping && snapshot.find(pids[i]).State == counters.Idle {
				return false
			}
		}
		return true
	})
	for i, c := range cases {
		p := snapshot.find(pids[i])
		Equal(t, fmt.Sprint(c.steps, c.variables), p.State, c.state)
		Equal(t, c.steps+" has advice", p.Advice != "", c.advice != "")
		WantText(t, p.Advice, c.advice)
	}
}

func TestAShimThatHasMissedAContextIsNoIdleOne(t *testing.T) {
	pid, _ := startStandIn(t, "driver shim")
	j := Must(openJob(pid, readOnly))(t)
	j.mapped.context = true
	state, cause := j.whyNoPage(pid)
	Equal(t, "state", state, counters.Unwrapped)
	WantError(t, cause, errNotJoined)
}

func TestFiguresAreEachProcesssOwn(t *testing.T) {
	sleeper, _ := startStandIn(t, "driver shim page sleep second-device-spins")
	idler, _ := startStandIn(t, "driver shim page")
	var snapshot *Snapshot
	Eventually(t, "over half a core saved", func() bool {
		snapshot = Must(Sample(t.Context(), []PID{idler, sleeper, idler}, 2*sampleTime))(t)
		return snapshot.find(sleeper).Saved > 0.5
	})
	p := snapshot.find(sleeper)
	Equal(t, "processes", len(snapshot.Processes), 2)
	Equal(t, "the last word", p.Command[len(p.Command)-1], "two words")
	Equal(t, "the mode", counters.ModeText(p.Devices), "0=adaptive,1=spin")
	Equal(t, fmt.Sprintf("about a core is saved in %+v", p), p.Saved < 1.5 && p.Activity.WaitsPerSecond > 0, true)
	Equal(t, "the saving in all", snapshot.Saved, p.Saved)
	Equal(t, "the idler's totals", *snapshot.find(idler).Totals, counters.Totals{})
}

func TestNoMoreIsSavedThanThereAreCores(t *testing.T) {
	runtime.LockOSThread() // for good, since its children inherit the one core
	var cores, one unix.CPUSet
	Check(t, unix.SchedGetaffinity(0, &cores))
	for core := 0; one.Count() == 0; core++ {
		if cores.IsSet(core) {
			one.Set(core)
		}
	}
	Check(t, unix.SchedSetaffinity(0, &one))
	const steps = "driver shim page pause slept-a-year another-slept-a-year"
	first, firstJob := startStandIn(t, steps)
	second, secondJob := startStandIn(t, steps)
	ctx := onSample{t.Context(), func() { firstJob.nextSteps(t); secondJob.nextSteps(t) }}
	snapshot := Must(Sample(ctx, []PID{first, second}, sampleTime))(t)
	Equal(t, "cores saved by each, and in all", fmt.Sprint(snapshot.find(first).Saved, snapshot.find(second).Saved, snapshot.Saved), "1 1 1")
}

func TestJunkInAPageDoesNoHarm(t *testing.T) {
	pid, _ := startStandIn(t, "driver shim page junk")
	for range 20 {
		p := Must(Sample(t.Context(), []PID{pid}, time.Millisecond))(t).find(pid)
		Equal(t, "a state, and a saving that is possible", p.State != "" && 0 <= p.Saved && p.Saved <= float64(runtime.NumCPU()), true)
	}
}

func TestProcessesThatCannotBeShown(t *testing.T) {
	stays, _ := startStandIn(t, "driver")
	ends, cmd := startStandIn(t, "driver shim page sleep")
	ctx := onSample{t.Context(), func() {
		Check(t, cmd.Process.Kill())
		Eventually(t, "its end", func() bool { return ErrorOf(ends.stat()) != nil })
	}}
	noDriver, _ := startStandIn(t, "page")
	snapshot, err := Sample(ctx, []PID{stays, ends, noDriver, 1 << 30}, time.Millisecond)
	WantText(t, err.Error(), fmt.Sprintf("process %d: it is not running", ends), "process 1073741824: it is not running",
		fmt.Sprintf("process %d: it has not loaded the CUDA driver", noDriver))
	Equal(t, "the one that stays", len(snapshot.Processes) == 1 && snapshot.Processes[0].PID == stays, true)
}

// onSample is a context that runs a function between a sample's two readings.
type onSample struct {
	context.Context
	run func()
}

func (c onSample) Done() <-chan struct{} {
	c.run()
	return nil
}

func TestAReusedIDIsAnotherProcess(t *testing.T) {
	pid, _ := startStandIn(t, "driver")
	j := Must(openJob(pid, readOnly))(t)
	Must(j.read())(t)
	j.stat.started -= tick // as if an earlier process had been opened
	WantError(t, ErrorOf(j.read()), errGone)
}

func TestAReusedDescriptorIsNotOpened(t *testing.T) {
	pipe := t.TempDir() + "/pipe"
	Check(t, unix.Mkfifo(pipe, 0o600))
	held := Must(unix.Open(pipe, unix.O_PATH, 0))(t)
	defer func() { _ = unix.Close(held) }()
	WantError(t, ErrorOf(openMemfd("/proc/self/fd/"+strconv.Itoa(held), readOnly)), errNoPage)
}

func TestSetMode(t *testing.T) {
	modeOf := func(pid PID) string {
		return counters.ModeText(Must(Sample(t.Context(), []PID{pid}, 0))(t).find(pid).Devices)
	}
	pid, _ := startStandIn(t, "driver shim page")
	for _, mode := range []flags.Mode{flags.Spin, flags.Block, flags.Adaptive} {
		was := modeOf(pid)
		s := Must(Set([]PID{pid}, Request{Mode: mode}))(t)[0]
		before, after := s.Before.Devices, s.After.Devices
		Equal(t, "before, after and as sampled", fmt.Sprintln(counters.ModeText(before), counters.ModeText(after), modeOf(pid)), fmt.Sprintln(was, mode, mode))
	}

	for steps, want := range map[string]struct{ cause, mode string }{
		"driver":                               {"no shim in it", ""},
		"driver shim":                          {"has not used a GPU yet", ""},
		"driver shim page newer":               {"another release", ""},
		"driver shim page unredirected":        {"only a restart", "adaptive"},
		"driver shim page spin":                {"device 0 is left in mode spin", "spin"},
		"driver shim page second-device-spins": {"device 1 is left in mode spin", "0=block,1=spin"},
	} {
		pid, _ := startStandIn(t, steps)
		after, err := Set([]PID{pid}, Request{Mode: flags.Block})
		WantText(t, fmt.Sprint(err), fmt.Sprint("process ", pid), want.cause)
		Equal(t, steps, modeOf(pid), want.mode)
		Equal(t, steps+" was written to", after != nil, want.mode == "0=block,1=spin")
	}
}

func TestSetReachesAJobBesideManyStuckOnesOfItsUser(t *testing.T) {
	pid, _ := startStandIn(t, "driver shim page")
	for i := range PID(maxOverdue) {
		allOverdue.add(1<<30+i, userID(os.Geteuid()))
		defer allOverdue.remove(1<<30 + i)
	}
	Equal(t, "switches", len(Must(Set([]PID{pid}, Request{Mode: flags.Spin}))(t)), 1)
}

func TestSetQueries(t *testing.T) {
	for _, c := range []struct {
		steps       string
		request     Request
		after, text string
	}{
		{"page", Request{Queries: counters.QueriesSleep}, "adaptive sleep", "<nil>"},
		{"page", Request{flags.Block, counters.QueriesSleep}, "block sleep", "<nil>"},
		{"page spin", Request{Queries: counters.QueriesSleep}, "spin spin", "device 0 is left"},
	} {
		pid, _ := startStandIn(t, "driver shim "+c.steps)
		WantText(t, fmt.Sprint(ErrorOf(Set([]PID{pid}, c.request))), c.text)
		p := Must(Sample(t.Context(), []PID{pid}, 0))(t).find(pid)
		Equal(t, fmt.Sprint(c.steps, c.request), fmt.Sprint(counters.ModeText(p.Devices), " ", p.Queries), c.after)
	}
}

// The process is real, and its threads' times are made up, since a crowded machine gives no thread enough of a core.
func TestAHotPoolGetsOpenMPsSwitch(t *testing.T) {
	const mainThread, otherThread PID = 0, 1 // added to the process's ID
	for _, c := range []struct {
		steps, variable string
		busy            PID
		want            string
	}{
		{"openmp", "A=1", otherThread, "OMP_WAIT_POLICY=passive"},
		{"openmp", "A=1", mainThread, "Loops outside CUDA"},
		{"openmp", "OMP_WAIT_POLICY=PASSIVE", otherThread, "Loops outside CUDA"},
		{"", "A=1", otherThread, "Loops outside CUDA"},
	} {
		pid, _ := startStandIn(t, "driver shim page "+c.steps, c.variable)
		first := reading{at: time.Now(), byThread: map[PID]stat{}}
		second := reading{at: first.at.Add(time.Second), byThread: map[PID]stat{pid: {name: "python3"}}}
		second.byThread[pid+c.busy] = stat{name: "python3", cpu: time.Second}
		WantText(t, Must(readProfile(pid))(t).hot(first, second).Switch, c.want)
	}
}

func TestUsersAreNamedByTheSystemsLookup(t *testing.T) {
	dir := t.TempDir()
	Place(t, []byte("#!/bin/sh\necho \"$@\" >>"+dir+"/asked; printf 'ada\\033:*:70001:1::/:\\nstranger:*:5:5::/:\\n'; exit 2\n"), dir, "getent")
	t.Setenv("PATH", dir)
	names := userNames{}
	for range 3 {
		names.update(map[userID]bool{70001: true, 70002: true})
	}
	Equal(t, "names", fmt.Sprintln(names.name(70001), names.name(70002), names.name(5)), `ada\x1b 70002 5`+"\n")
	Equal(t, "lookups", strings.Count(string(Must(os.ReadFile(dir+"/asked"))(t)), "\n"), 1)
	names.update(nil)
	Equal(t, "names kept of users with no process", len(names), 0)
}
