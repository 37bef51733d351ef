package live

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// watch follows some processes, after a first scan.
func watch(t *testing.T, pids ...PID) *Watcher {
	w := newWatcher()
	w.named = pids
	t.Cleanup(w.Close)
	Must(w.Scan())(t)
	return w
}

// savedTens scans, and returns the time saved in steps of 10 ms. It first waits for longer than the
// steps of any test add up to, since no more can be saved than time has passed.
func savedTens(t *testing.T, w *Watcher) int {
	time.Sleep(200 * time.Millisecond)
	s := Must(w.Scan())(t)
	return int(math.Round(s.Saved * s.Length.Seconds() * 100))
}

func mappedPages(t *testing.T) int {
	return strings.Count(string(Must(os.ReadFile("/proc/self/maps"))(t)), counters.Name)
}

func TestWhatIsSavedCountsOnceAndUpToTheEnd(t *testing.T) {
	pagesBefore := mappedPages(t)
	pid, job := startStandIn(t, "driver shim page slept-10ms pause slept-10ms slept-10ms pause slept-10ms")
	w := watch(t, pid)
	Equal(t, "from before the first scan", savedTens(t, w), 0)
	job.nextSteps(t)
	w.processes[pid].due = time.Now()
	Equal(t, "across another inspection", savedTens(t, w), 2)
	job.nextSteps(t)
	Check(t, job.Process.Kill())
	Eventually(t, "its end", func() bool { return ErrorOf(pid.stat()) != nil })
	Equal(t, "between the last scan and SIGKILL", savedTens(t, w), 1)
	Equal(t, "after that, and the pages still mapped", fmt.Sprint(savedTens(t, w), mappedPages(t)), fmt.Sprint(0, pagesBefore))
}

func TestANewPageCountsFromItsStart(t *testing.T) {
	pid, job := startStandIn(t, "pause driver shim page slept-10ms pause slept-10ms exec driver shim page slept-10ms slept-10ms")
	w := watch(t, pid)
	w.processes[pid].due = time.Now().Add(time.Hour)
	job.nextSteps(t)
	Equal(t, "once the driver is loaded", savedTens(t, w), 1)
	w.processes[pid].due = time.Now().Add(time.Hour)
	job.nextSteps(t)
	Equal(t, "in the old page and the new one, across exec", savedTens(t, w), 3)
}

func TestAnInheritedPageIsNotCountedAgain(t *testing.T) {
	child, parent := startStandIn(t, "driver shim page slept-10ms child driver shim inherited")
	w := watch(t, PID(parent.Process.Pid), child)
	Check(t, parent.Process.Kill())
	Equal(t, "saved as the parent ends, and later", savedTens(t, w)+savedTens(t, w), 0)
}

func TestOneThreadSavesAtMostOneCore(t *testing.T) {
	pid, job := startStandIn(t, "driver shim page pause slept-a-year")
	w := watch(t, pid)
	job.nextSteps(t)
	s := Must(w.Scan())(t)
	Equal(t, "saved", s.find(pid).Saved, min(1, w.processes[pid].profile.limits.most()))
}

func TestAProcessAtRestIsNotInspectedAgain(t *testing.T) {
	pid, _ := startStandIn(t, "driver shim page sleep")
	w := watch(t, pid)
	w.processes[pid].due = time.Now().Add(time.Hour)
	w.inspector.read = func(PID) (*profile, error) { t.Error("it was inspected"); return nil, errNoDriver }
	Equal(t, "processes", len(Must(w.Scan())(t).Processes), 1)
}

func TestAStuckProcessHoldsUpNoOther(t *testing.T) {
	pagesBefore := mappedPages(t)
	stuck, _ := startStandIn(t, "driver shim page slept-a-year")
	healthy, _ := startStandIn(t, "driver shim page")
	w, unstick := newWatcher(), make(chan struct{})
	w.named, w.inspector.patience = []PID{stuck, healthy}, 300*time.Millisecond
	var tries atomic.Int32
	w.inspector.read = func(pid PID) (*profile, error) {
		if pid == stuck {
			tries.Add(1)
			<-unstick
		}
		return readProfile(pid)
	}
	Eventually(t, "the healthy one", func() bool {
		s := Must(w.Scan())(t)
		return s.find(healthy).State != "" && s.Unseen.Unreadable == 1 && tries.Load() > 0
	})
	Equal(t, "reads of the stuck one", tries.Load(), 1)
	close(unstick)
	Eventually(t, "the other too", func() bool {
		s := Must(w.Scan())(t)
		Equal(t, "what it saved at an unknown time", s.Saved, 0)
		return len(s.Processes) == 2
	})
	w.Close()
	Eventually(t, "no page left mapped", func() bool { return mappedPages(t) == pagesBefore })
}

// Each sample of "ps --watch" has an inspector of its own.
func TestAStuckProcessHoldsOneThreadAcrossInspectors(t *testing.T) {
	stuck, _ := startStandIn(t, "driver")
	var reads atomic.Int32
	unstick := make(chan struct{})
	for range 5 {
		in := newInspector()
		in.patience = time.Millisecond
		in.read = func(PID) (*profile, error) { reads.Add(1); <-unstick; return nil, errGone }
		WantError(t, ErrorOf(in.inspect(stuck)), errNoAnswer)
	}
	close(unstick)
	Eventually(t, "an answer", func() bool { return ErrorOf(newInspector().inspect(stuck)) == nil })
	Equal(t, "reads while it was stuck", reads.Load(), 1)
}

func TestOneUserCannotTakeAllThreadsOrAllTime(t *testing.T) {
	in := newInspector()
	in.overdue = newOverdueReads()
	for pid := range PID(maxOverdue) {
		in.overdue.add(pid, 1)
	}
	in.spent[2] = maxOverdue * in.patience
	Equal(t, "who may", fmt.Sprint(in.mayTry(100, 1), in.mayTry(100, 2), in.mayTry(100, 3)), "false false true")
	in.beginScan()
	Equal(t, "who may at the next scan", fmt.Sprint(in.mayTry(100, 1), in.mayTry(100, 2)), "false true")
}

func TestAProcessThatHasNotRunIsNotRead(t *testing.T) {
	if !procIsOurs() {
		t.Skip("needs the /proc of this PID namespace")
	}
	cmd := exec.CommandContext(t.Context(), "sleep", "1000")
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	pid := PID(cmd.Process.Pid)
	w := watch(t, pid)
	Eventually(t, "a scan that leaves it alone", func() bool {
		w.processes[pid].stat.name = "as before"
		Must(w.Scan())(t)
		return w.processes[pid].stat.name == "as before"
	})
}

func TestHelpersOfAJobWithoutTheShim(t *testing.T) {
	for context, want := range map[bool]string{true: "[true false false true true false]", false: "[false false false false false false]"} {
		w := newWatcher()
		var processes []Process
		// A launcher at rest, a busy one, a worker, its loader, a loader below a shell, and a stranger.
		for _, p := range []struct {
			pid, parent PID
			cpu         float64
		}{{1, 0, 0}, {2, 1, 1}, {3, 2, 1}, {4, 3, 1}, {6, 5, 1}, {7, 1, 0}} {
			j := &job{state: counters.Unwrapped, mapped: mapped{context: context && p.pid == 3}}
			w.processes[p.pid] = &watched{stat: stat{parent: p.parent}, profile: &profile{job: j}}
			processes = append(processes, Process{PID: p.pid, Activity: counters.Activity{CPU: p.cpu}})
		}
		w.processes[5] = &watched{stat: stat{parent: 3}}
		w.markHelpers(processes)
		var helpers []bool
		for _, p := range processes {
			helpers = append(helpers, p.Helper)
		}
		Equal(t, fmt.Sprint("helpers, where a context shows: ", context), fmt.Sprint(helpers), want)
	}
}

func TestANewProcessSavesNoMoreThanItHasLived(t *testing.T) {
	old, _ := startStandIn(t, "driver")
	w := watch(t, old)
	w.scannedAt = w.scannedAt.Add(-time.Hour)
	began := time.Now()
	young, _ := startStandIn(t, "driver shim page slept-a-year")
	w.named = append(w.named, young)
	s := Must(w.Scan())(t)
	// The saving is rounded to a millionth of a core, and the process's start to a tick.
	saved, lived := s.Saved*s.Length.Seconds(), (time.Since(began) + 2*tick).Seconds()
	if saved <= 0 || saved > lived {
		t.Errorf("it saved %.3f s in a life of at most %.3f s", saved, lived)
	}
}

// A new set of cores changes nothing in the process's stat, so only the next inspection by the clock finds it.
func TestAJobIsInspectedAgainFromTimeToTime(t *testing.T) {
	pid, _ := startStandIn(t, "driver shim page")
	w := watch(t, pid)
	inspections := 0
	w.inspector.read = func(pid PID) (*profile, error) { inspections++; return readProfile(pid) }
	Eventually(t, "another inspection", func() bool { Must(w.Scan())(t); return inspections > 0 })

	p := w.processes[pid]
	p.stat.started -= 24 * time.Hour
	p.adopt(Must(readProfile(pid))(t), nil, nil)
	Equal(t, "an old process is due within maxProfileAge", p.needsInspection(time.Now().Add(maxProfileAge+time.Second)), true)
}
