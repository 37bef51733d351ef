package counters

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestEveryStateHasASentence(t *testing.T) {
	for _, state := range States {
		NotEqual(t, "the sentence of "+string(state), state.Sentence(), "")
	}
}

// The shim's tests hold its C to the same table.
func TestStates(t *testing.T) {
	var cases []struct {
		Name string
		Activity
		Want State
	}
	Check(t, json.Unmarshal(Must(os.ReadFile("testdata/states.json"))(t), &cases))
	for _, c := range cases {
		Equal(t, c.Name, c.State(), c.Want)
	}
}

func newPage() *Page {
	return &Page{Magic: [len(Magic)]byte([]byte(Magic)), Version: Version, Redirected: 1}
}

func memoryOf(p *Page) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), Size) }

func TestTotalsAddUpThreadsAndAWaitThatGoesOn(t *testing.T) {
	p := newPage()
	before := p.Totals(9 * time.Second)
	for _, slot := range []*Slot{&p.Slots[0], &p.Slots[255]} {
		slot.Waits[Copy].Add(10)
		slot.Asleep[Stream].Add(int64(time.Second))
		slot.Polling[Other].Add(int64(time.Second / 2))
		slot.Queries.Add(7)
		slot.InDriver.Add(int64(time.Second))
	}
	p.Slots[3].InDriverSince.Store(int64(10 * time.Second))
	after := p.Totals(11 * time.Second)
	Equal(t, "activity", after.Since(before, 2*time.Second, time.Second/2),
		Activity{CPU: 0.25, Asleep: 1, Polling: 0.5, InDriver: 1.5, WaitsPerSecond: 10, QueriesPerSecond: 7})
	Equal(t, "two processes", after.Plus(after).All(), Waits{40, 4 * time.Second, 2 * time.Second})
}

func TestARequestReachesOnlyDevicesThatSleep(t *testing.T) {
	p := newPage()
	p.Devices[0].Used, p.Devices[0].Mode = 1, uint8(flags.Adaptive)
	Equal(t, "one device", ModeText(p.UsedDevices()), "adaptive")
	p.Devices[2].Used, p.Devices[2].Mode = 1, uint8(flags.Yield)
	for requested, want := range map[flags.Mode]string{flags.Block: "block", flags.Spin: "spin", flags.Auto: "adaptive", 200: "adaptive"} {
		p.RequestedMode = uint8(requested)
		Equal(t, "modes", ModeText(p.UsedDevices()), "0="+want+",2=yield")
	}
	Equal(t, "flag only", p.FlagOnly(), false)
	p.Redirected = 0
	Equal(t, "flag only, with no redirection", p.FlagOnly(), true)
	p.Devices[0].Used = 0
	Equal(t, "flag only, with no device that would sleep", p.FlagOnly(), false)
}

func TestOnlyThisVersionIsRead(t *testing.T) {
	p := newPage()
	Equal(t, "the page", Must(PageIn(memoryOf(p)))(t), p)
	WantError(t, ErrorOf(PageIn(memoryOf(p)[:Size-1])), ErrUnknownPage)
	p.Version++
	WantError(t, ErrorOf(PageIn(memoryOf(p))), ErrUnknownPage)
	p.Version, p.Magic[0] = Version, 0
	WantError(t, ErrorOf(PageIn(memoryOf(p))), ErrUnknownPage)
}

// FuzzPage fills two pages with a repeated pattern each, as two looks at one page of junk.
func FuzzPage(f *testing.F) {
	f.Add([]byte{0}, []byte{0x7f}, int64(1))
	f.Add([]byte{0x7f, 1}, []byte{0xff, 1, 5}, int64(-5))
	f.Fuzz(func(t *testing.T, first, second []byte, now int64) {
		var totals []Totals
		for _, pattern := range [][]byte{first, second} {
			p := newPage()
			for rest := memoryOf(p)[unsafe.Offsetof(Page{}.Redirected):]; len(rest) > 0 && len(pattern) > 0; {
				rest = rest[copy(rest, pattern):]
			}
			Must(flags.Parse(ModeText(p.UsedDevices())))(t)
			sum := p.Totals(time.Duration(now))
			sum = sum.Plus(sum)
			all := sum.All()
			AtLeast(t, fmt.Sprintf("the smallest total in %+v", sum), min(all.Count, int64(all.Asleep), int64(all.Polling), sum.Queries, int64(sum.InDriver)), 0)
			totals = append(totals, sum)
		}
		a := totals[1].Since(totals[0], time.Duration(now), time.Second)
		for _, figure := range []float64{a.CPU, a.Asleep, a.Polling, a.InDriver, a.WaitsPerSecond, a.QueriesPerSecond} {
			Between(t, fmt.Sprintf("a figure of %+v", a), figure, 0, math.MaxFloat64)
		}
		if !slices.Contains(States[:], a.State()) {
			t.Errorf("%+v has the unknown state %q", a, a.State())
		}
	})
}

func TestALeaseKeepsOtherTrialsOffUntilItRunsOut(t *testing.T) {
	p, now := newPage(), time.Unix(1e9, 0)
	var first, second Lease
	Equal(t, "the first", first.Request(p, TrialSpin, now), true)
	Equal(t, "the first, once more", first.Request(p, NoTrial, now), true)
	Equal(t, "the second meanwhile", second.Request(p, TrialSpin, now.Add(TrialLife/2)), false)
	Equal(t, "the second afterwards", second.Request(p, TrialSpin, now.Add(TrialLife)), true)
	first.Release(p)
	Equal(t, "the first again", first.Request(p, NoTrial, now.Add(TrialLife)), false)
	Equal(t, "the first, after the clock was set back", first.Request(p, NoTrial, now.Add(-time.Hour)), true)
	first.Release(p)
	Equal(t, "what is left", p.Trial.Load(), 0)
}

func TestTheOldestWaitIsOneThatIsUnderWay(t *testing.T) {
	p, now := newPage(), 100*time.Second
	wait := func(slot int, since, lookedAt time.Duration) time.Duration {
		p.Slots[slot].WaitingSince.Store(int64(since))
		p.Slots[slot].LookedAt.Store(int64(lookedAt))
		return p.OldestWait(now)
	}
	Equal(t, "one that has fallen silent", wait(1, time.Second, now-MaxSilence), 0)
	Equal(t, "one that has ended", wait(2, 0, now), 0)
	Equal(t, "junk", wait(3, -time.Hour, math.MaxInt64), 0)
	Equal(t, "one under way", wait(4, 90*time.Second, now), 10*time.Second)
	p.Slots[5].InDriverSince.Store(int64(70 * time.Second))
	Equal(t, "one in the driver", p.OldestWait(now), 30*time.Second)
}
