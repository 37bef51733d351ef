package switcher

import (
	"fmt"
	"testing"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/livetest"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/live/tally"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAsAStandIn(t *testing.T) { livetest.RunStandIn(t) }

func newFinder() (*finder.Finder, *livetest.Clock) {
	fs, clock := livetest.NewMachine()
	return finder.New(fs), clock
}

// sampled returns a process as "cudactx ps" would show it.
func sampled(t *testing.T, f *finder.Finder, pid live.PID) live.Process {
	return Must(tally.Sample(t.Context(), f, []live.PID{pid}, time.Second))(t).Processes[0]
}

func TestSetMode(t *testing.T) {
	f, _ := newFinder()
	modeOf := func(pid live.PID) string { return counters.ModeText(sampled(t, f, pid).Devices) }
	pid, _ := livetest.Start(t, "driver shim page")
	for _, mode := range []flags.Mode{flags.Spin, flags.Block, flags.Adaptive} {
		was := modeOf(pid)
		s := Must(Set(f, []live.PID{pid}, Request{Mode: mode}))(t)[0]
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
		pid, _ := livetest.Start(t, steps)
		after, err := Set(f, []live.PID{pid}, Request{Mode: flags.Block})
		WantText(t, fmt.Sprint(err), fmt.Sprint("process ", pid), want.cause)
		Equal(t, steps, modeOf(pid), want.mode)
		if wantWritten := want.mode == "0=block,1=spin"; (after != nil) != wantWritten {
			t.Errorf("%s: got the switches %+v, want any: %v", steps, after, wantWritten)
		}
	}
}

func TestSetQueries(t *testing.T) {
	f, _ := newFinder()
	for _, c := range []struct {
		steps       string
		request     Request
		after, text string
	}{
		{"page", Request{Queries: counters.QueriesSleep}, "adaptive sleep", "<nil>"},
		{"page", Request{flags.Block, counters.QueriesSleep}, "block sleep", "<nil>"},
		{"page spin", Request{Queries: counters.QueriesSleep}, "spin spin", "device 0 is left"},
	} {
		pid, _ := livetest.Start(t, "driver shim "+c.steps)
		WantText(t, fmt.Sprint(ErrorOf(Set(f, []live.PID{pid}, c.request))), c.text)
		p := sampled(t, f, pid)
		Equal(t, fmt.Sprint(c.steps, c.request), fmt.Sprint(counters.ModeText(p.Devices), " ", p.Queries), c.after)
	}
}

func TestSetReachesAProcessBesideManyStuckOnesOfItsUser(t *testing.T) {
	f, clock := newFinder()
	healthy, _ := livetest.Start(t, "driver shim page")
	for range 8 { // which is a user's share of stuck reads
		stuck, _ := livetest.Start(t, "driver")
		in := f.NewInspector()
		in.Open = func(procfs.Proc) (*finder.Process, error) {
			clock.Advance(finder.InspectTimeout)
			<-t.Context().Done()
			return nil, procfs.ErrGone
		}
		WantError(t, ErrorOf(in.Inspect(stuck)), finder.ErrNoAnswer)
	}
	WantError(t, ErrorOf(f.NewInspector().Inspect(healthy)), finder.ErrNoAnswer)
	Equal(t, "switches", len(Must(Set(f, []live.PID{healthy}, Request{Mode: flags.Spin}))(t)), 1)
}
