package finder

import (
	"testing"

	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAsAStandIn(t *testing.T) { livetest.RunStandIn(t) }

func newFinder() (*Finder, *livetest.Clock) {
	fs, clock := livetest.NewMachine()
	return New(fs), clock
}

// openStandIn returns a stand-in that has taken some steps, opened for reading.
func openStandIn(t *testing.T, steps string) *Process {
	f, _ := newFinder()
	pid, _ := livetest.Start(t, steps)
	return Must(Open(f.Proc(pid)))(t)
}

func TestAShimThatHasMissedAContextIsNoIdleOne(t *testing.T) {
	p := openStandIn(t, "driver shim")
	p.Mapped.Context = true
	state, cause := p.whyNoPage(p.Proc)
	Equal(t, "state", state, counters.Unwrapped)
	WantError(t, cause, errNotJoined)
}

func TestAReusedIDIsAnotherProcess(t *testing.T) {
	p := openStandIn(t, "driver")
	Must(p.Stat())(t)
	p.opened.Started -= procfs.Tick // as if an earlier process had been opened
	WantError(t, ErrorOf(p.Stat()), procfs.ErrGone)
}

func TestAChildThatHasJustLetGoOfAPageHasUsedNoGPU(t *testing.T) {
	p := openStandIn(t, "driver shim")
	p.Mapped.Counters = true // as its map said a moment ago
	p.State, p.Cause = p.findPage(p.Proc, procfs.ReadOnly)
	Check(t, p.Cause)
	Equal(t, "its use", p.gpuUse(), usedNoGPU)
}
