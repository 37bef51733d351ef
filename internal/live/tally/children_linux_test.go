package tally

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestTheCountsOfDescendantsOutliveThem(t *testing.T) {
	livetest.Start(t, "page seven-waits") // it is there before, and so is no part of the family
	f := newFamily(finder.Host().FS)
	worker, _ := livetest.Start(t, "page seven-waits child child page seven-waits")
	livetest.Start(t, "page seven-waits child inherited")
	livetest.Start(t, "child orphan page seven-waits")
	livetest.Start(t, "driver")
	f.look()
	Check(t, unix.Kill(int(worker), unix.SIGKILL))
	Eventually(t, "the end of the worker", func() bool { f.look(); return f.known[worker] == nil })
	f.forgetAllBut(nil)
	Equal(t, "processes with a page", f.counts.Processes, 4)
	Equal(t, "their waits", f.counts.Totals.ByKind[counters.Copy].Count, 28)
}

func TestALookCostsOnlyTheTimeThatItRuns(t *testing.T) {
	// The child uses the time, while the thread that is measured only waits for it.
	child := exec.CommandContext(t.Context(), "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done")
	cost := cpuTimeOf(func() { Check(t, child.Run()) })
	Between(t, "its cost", cost, 1, child.ProcessState.UserTime()+child.ProcessState.SystemTime()-1)
}
