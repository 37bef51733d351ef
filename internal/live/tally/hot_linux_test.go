package tally

import (
	"fmt"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// The process is real, and its threads' times are made up, since a crowded machine gives no thread enough of a core.
func TestAHotPoolIsTakenForOpenMPs(t *testing.T) {
	const mainThread, otherThread live.PID = 0, 1 // added to the process's ID
	for _, c := range []struct {
		steps, variable string
		busy            live.PID
		want            live.Suspect
	}{
		{"openmp", "A=1", otherThread, live.OpenMP},
		{"openmp", "A=1", mainThread, live.NoSuspect},
		{"openmp", "OMP_WAIT_POLICY=PASSIVE", otherThread, live.NoSuspect},
		{"", "A=1", otherThread, live.NoSuspect},
	} {
		pid, _ := livetest.Start(t, "driver shim page "+c.steps, c.variable)
		first := reading{at: time.Now(), byThread: map[live.PID]procfs.Stat{}}
		second := reading{at: first.at.Add(time.Second), byThread: map[live.PID]procfs.Stat{pid: {Name: "python3"}}}
		second.byThread[pid+c.busy] = procfs.Stat{Name: "python3", CPU: time.Second}
		p := Must(finder.Open(finder.Host().Proc(pid)))(t)
		Equal(t, fmt.Sprintf("the suspect for %+v", c), hotThreads(p, first, second).Suspect, c.want)
		p.Close()
	}
}
