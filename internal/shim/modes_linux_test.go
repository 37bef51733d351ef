//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// These tests are of how the shim comes by each device's mode. TestNative runs those that need its program.

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// What the scenario "modes" prints for a device, on which the program asks for yield, which is 2.
var modeLines = map[flags.Mode]string{
	flags.Keep: "2 driver\n", flags.Auto: "0 driver\n", flags.Spin: "1 driver\n", flags.Yield: "2 driver\n",
	flags.Block: "4 shim\n", flags.Adaptive: "4 shim\n",
}

const flagOnlyLine = "4 driver\n"

func testModes(t *testing.T, r run) {
	for mode, want := range modeLines {
		Equal(t, mode.String(), r.with(mode).output(t, "resolver modes"), want+want)
	}
	r.output(t, "resolver changes_of_mode")
	Check(t, r.settings.Modes.Add(shimtest.UUIDs[1], flags.Yield))
	r.output(t, "resolver two_modes")
	r.output(t, "resolver reused_handles")
	Equal(t, "an override", r.output(t, "resolver modes"), "4 shim\n2 driver\n")
	r.environ = []string{"CUDA_VISIBLE_DEVICES=1"}
	Equal(t, "a worker that sees only that device", r.output(t, "resolver modes"), "2 driver\n")
	r.settings.FlagOnly = true
	Equal(t, "the flag alone", r.with(flags.Adaptive).output(t, "resolver modes"), flagOnlyLine)
}

// testEnvironment holds the shim's reading of CUDACTX_SYNC to package flags.
func testEnvironment(t *testing.T, r run) {
	Equal(t, "without the setting", r.output(t, "resolver modes spin"), "4 shim\n4 shim\n")
	r.settings.FollowsEnvironment = true
	Check(t, r.settings.Modes.Add(shimtest.UUIDs[1], flags.Auto))
	const own = "4 shim\n0 driver\n"
	Equal(t, "set after the driver was loaded", r.output(t, "resolver modes spin"), "1 driver\n1 driver\n")
	for _, text := range []string{
		"keep", "auto", "spin", "yield", "block", "adaptive", "\uFEFF'Spin' # fast\r\n", "", "# only a note",
		"spin,block", "spin,1=block", "spin#fast", "4", "schedulespin", "cuctxschedcuctxspin", "\x1b[2Jspin", strings.Repeat("spin", 99),
	} {
		r.environ = []string{"CUDACTX_SYNC=" + text}
		got := r.output(t, "resolver modes")
		policy, err := flags.Parse(text)
		switch mode, hasDefault := policy.Default(); {
		case err != nil || policy.HasSelectors():
			line, rest, _ := strings.Cut(got, "\n")
			WantText(t, line, "CUDACTX_SYNC", `"cudactx run"`)
			Equal(t, strconv.Quote(text), rest, own)
		case hasDefault:
			Equal(t, strconv.Quote(text), got, modeLines[mode]+modeLines[mode])
		default:
			Equal(t, strconv.Quote(text), got, own)
		}
	}
}

// TestNativeReadsModesAsGoDoes compares the two readers on random text. The shim may read a mode
// in text that Go refuses, such as one with a stray quote, but never in a policy with selectors.
func TestNativeReadsModesAsGoDoes(t *testing.T) {
	const spaces = " \t\v\f\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
	pieces := [][]string{
		strings.Fields("keep auto spin yield block adaptive SPIN Blocking blocking_sync SP\u0130N BLOC\u212a a-u_t-o"),
		strings.Fields("spin spin cudaDeviceScheduleBlockingSync cudaDeviceBlockingSync CU_CTX_SCHED_YIELD CU_CTX_BLOCKING_SYNC cudaDevice cuctx"),
		strings.Fields("0=spin 0,1=block all=spin *=spin name:*H100*=block name:a name:# = 0 -1 : \uFEFF \xff \xe2\x80"),
		strings.Split(spaces, ""),
		{" ", "\n", "\r", "\r\n", ",", ";", "_", "-"},
		{"#", " #", " # a, b=c", `"`, "'"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	texts := make([]string, 30000)
	for i := range texts {
		for range random.IntN(7) {
			texts[i] += pick(pieces[random.IntN(len(pieces))]...)
		}
		quote := pick("", "", `"`, "'")
		texts[i] = pick("", "", "\uFEFF", " ") + quote + texts[i] + quote + pick("", "", "\n", "#x", " # it's")
	}
	cmd := shimtest.Command(t, buildParts(t), "modes")
	cmd.Stdin = strings.NewReader(strings.Join(texts, "\x00") + "\x00")
	answers := strings.Fields(string(Must(cmd.Output())(t)))
	Equal(t, "answers", len(answers), len(texts))

	seen := map[string]bool{}
	for i, text := range texts {
		policy, err := flags.Parse(text)
		if err != nil {
			continue
		}
		want := "empty"
		if mode, hasDefault := policy.Default(); policy.HasSelectors() {
			want = "other"
		} else if hasDefault {
			want = mode.String()
		}
		seen[want] = true
		if answers[i] != want {
			t.Fatalf("%+q is %s in C, and %s in Go", text, answers[i], want)
		}
	}
	Equal(t, "different answers", len(seen), len(modeLines)+2)
}
