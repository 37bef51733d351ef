package tally

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// watch follows some processes, after a first scan.
func watch(t *testing.T, pids ...live.PID) (*Watcher, *livetest.Clock) {
	f, clock := newFinder()
	w := newWatcher(f)
	w.tracker.Named = pids
	t.Cleanup(w.Close)
	Must(w.Scan())(t)
	return w, clock
}

// savedWithin lets some time pass, scans, and returns the time saved since the previous scan.
func savedWithin(t *testing.T, length time.Duration, w *Watcher) time.Duration {
	Check(t, w.clock.Sleep(t.Context(), length))
	s := Must(w.Scan())(t)
	return time.Duration(s.Saved * float64(s.Length)).Round(time.Millisecond)
}

func mappedPages(t *testing.T) int {
	return strings.Count(string(Must(os.ReadFile("/proc/self/maps"))(t)), counters.Name)
}

func TestWhatIsSavedCountsOnceAndUpToTheEnd(t *testing.T) {
	pagesBefore := mappedPages(t)
	pid, standIn := livetest.Start(t, "driver shim page slept-10ms pause slept-10ms slept-10ms pause slept-10ms")
	w, _ := watch(t, pid)
	Equal(t, "from before the first scan", savedWithin(t, time.Second, w), 0)
	standIn.NextSteps(t)
	opened := w.tracker.Entry(pid).Process
	Equal(t, "across another inspection", savedWithin(t, 400*time.Second, w), 20*time.Millisecond)
	NotEqual(t, "the process as it was inspected last", w.tracker.Entry(pid).Process, opened)
	standIn.NextSteps(t)
	standIn.Kill(t)
	Equal(t, "between the last scan and SIGKILL", savedWithin(t, time.Second, w), 10*time.Millisecond)
	Equal(t, "after that", savedWithin(t, time.Second, w), 0)
	Equal(t, "the pages still mapped", mappedPages(t), pagesBefore)
}

// No inspection is due by the clock, so only the changes in the process's stat can bring one about.
func TestANewPageCountsFromItsStart(t *testing.T) {
	pid, standIn := livetest.Start(t, "pause driver shim page slept-10ms pause slept-10ms exec driver shim page slept-10ms slept-10ms")
	w, _ := watch(t, pid)
	standIn.NextSteps(t)
	Equal(t, "once the driver is loaded", savedWithin(t, time.Second, w), 10*time.Millisecond)
	standIn.NextSteps(t)
	Equal(t, "in the old page and the new one, across exec", savedWithin(t, time.Second, w), 30*time.Millisecond)
}

func TestAnInheritedPageIsNotCountedAgain(t *testing.T) {
	child, parent := livetest.Start(t, "driver shim page slept-10ms child driver shim inherited")
	w, _ := watch(t, parent.PID(), child)
	parent.Kill(t)
	Equal(t, "saved as the parent ends", savedWithin(t, time.Second, w), 0)
	Equal(t, "saved later", savedWithin(t, time.Second, w), 0)
}

func TestOneThreadSavesAtMostOneCore(t *testing.T) {
	pid, standIn := livetest.Start(t, "driver shim page pause slept-a-year")
	w, clock := watch(t, pid)
	standIn.NextSteps(t)
	clock.Advance(time.Second)
	Equal(t, "saved", find(Must(w.Scan())(t), pid).Saved, min(1, w.tracker.Entry(pid).Process.Limits.MaxCPU()))
}

func TestAStuckProcessHoldsUpNoOther(t *testing.T) {
	pagesBefore := mappedPages(t)
	stuck, _ := livetest.Start(t, "driver shim page slept-a-year")
	healthy, _ := livetest.Start(t, "driver shim page")
	f, clock := newFinder()
	w, unstick := newWatcher(f), make(chan struct{})
	w.tracker.Named = []live.PID{stuck, healthy}
	var tries atomic.Int32
	w.tracker.Inspector.Open = func(proc procfs.Proc) (*finder.Process, error) {
		if proc.PID == stuck && tries.Add(1) == 1 {
			clock.Advance(finder.InspectTimeout)
			<-unstick
		}
		return finder.Open(proc)
	}
	scan := func() *live.Snapshot {
		clock.Advance(time.Second)
		return Must(w.Scan())(t)
	}
	scan()
	s := scan()
	Equal(t, "the healthy one's state", find(s, healthy).State, counters.Idle)
	Equal(t, "unreadable processes", s.Unseen.Unreadable, 1)
	Equal(t, "reads of the stuck one", tries.Load(), 1)
	close(unstick)
	Eventually(t, "the other too", func() bool {
		s := scan()
		Equal(t, "what it saved at an unknown time", s.Saved, 0)
		return len(s.Processes) == 2
	})
	w.Close()
	Equal(t, "the pages still mapped", mappedPages(t), pagesBefore)
}

func TestANewProcessSavesNoMoreThanItHasLived(t *testing.T) {
	old, _ := livetest.Start(t, "driver")
	w, clock := watch(t, old)
	young, _ := livetest.Start(t, "driver shim page slept-a-year")
	w.tracker.Named = append(w.tracker.Named, young)
	clock.Advance(100 * time.Second)
	clock.SetAge(Must(finder.Host().Proc(young).Stat())(t), 2*time.Second)
	Between(t, "saved in a life of 2 s", savedWithin(t, 0, w), time.Millisecond, 2*time.Second)
}
