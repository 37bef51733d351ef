//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/schedule/trace"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// run is one run of the C program under the shim.
type run struct {
	program  string
	settings shim.Settings
	input    string
	environ  []string
}

func (r run) with(mode flags.Mode) run {
	r.settings.Modes = control.Modes{Fallback: mode}
	return r
}

func (r run) command(t *testing.T, words string) *exec.Cmd {
	cmd := shimtest.Command(t, append([]string{r.program}, strings.Fields(words)...)...)
	cmd.Env = Must(r.settings.Environ(append(os.Environ(), r.environ...)))(t)
	cmd.Stdin = strings.NewReader(r.input)
	return cmd
}

func (r run) output(t *testing.T, words string) string {
	t.Helper()
	output, err := r.command(t, words).CombinedOutput()
	if err != nil {
		t.Errorf("%s under %s: %v\n%s", words, r.settings.Modes.Fallback, err, output)
	}
	return string(output)
}

// TestNative runs the scenarios in testdata, which check themselves.
func TestNative(t *testing.T) {
	useTestLibrary(t)
	driver := shimtest.BuildDriver(t)
	scenarios := shimtest.Build(t, "scenarios.o", "-r", "-nostdlib", "flag_scenarios.c", "wait_scenarios.c", "schedule_scenarios.c", "counter_scenarios.c")
	adaptive := run{program: shimtest.BuildProgram(t, scenarios), settings: shim.Settings{DriverPath: driver}}.with(flags.Adaptive)
	each := func(t *testing.T, r run, route string, scenarios ...string) {
		for _, scenario := range scenarios {
			if output := r.output(t, route+" "+scenario); !t.Failed() {
				Equal(t, "output", output, "")
			}
		}
	}

	t.Run("every route", func(t *testing.T) {
		linked := adaptive
		linked.program = shimtest.BuildProgram(t, "-DDIRECT", scenarios, driver)
		for route, r := range map[string]run{"resolver": adaptive, "dlopen": adaptive, "short-name": adaptive, "direct": linked} {
			each(t, r, route, "waits", "copies", "launches_and_queries", "primary_flags", "own_contexts", "green_context", "unknown_version")
		}
	})
	t.Run("harmless", func(t *testing.T) {
		for _, mode := range []flags.Mode{flags.Adaptive, flags.Block} {
			each(t, adaptive.with(mode), "resolver", "waits", "copies", "thread_state", "no_cancellation_point", "fault", "no_bit_is_lost",
				"fork_under_a_lock", "kernel_waits_for_a_later_launch", "first_launch", "threads")
		}
		for call := range strings.FieldsSeq("cuCtxGetCurrent cuCtxGetDevice cuDeviceGetUuid_v2 cuDevicePrimaryCtxGetState cuDevicePrimaryCtxSetFlags_v2") {
			each(t, adaptive, "resolver", "failing_call "+call)
		}
	})
	t.Run("full queues", func(t *testing.T) {
		for _, depth := range []int{4, 64, 1020, 4096} {
			for _, length := range []time.Duration{30 * time.Microsecond, 300 * time.Microsecond, 20 * time.Millisecond} {
				each(t, adaptive, "resolver", fmt.Sprint("full_queue ", depth, " ", length.Nanoseconds()))
			}
		}
	})
	t.Run("schedule", func(t *testing.T) {
		each(t, adaptive, "resolver", "predictions", "pipeline", "short_waits", "warm_core", "busy_neighbours")
	})
	t.Run("traces", func(t *testing.T) { testTraces(t, adaptive) })
	t.Run("modes", func(t *testing.T) { testModes(t, adaptive) })
	t.Run("environment", func(t *testing.T) { testEnvironment(t, adaptive) })
	t.Run("counters", func(t *testing.T) {
		r := adaptive
		Check(t, r.settings.Modes.Add(shimtest.UUIDs[1], flags.Spin))
		each(t, r, "resolver", "counters", "requested_modes", "small_file_limit")
	})
	t.Run("report", func(t *testing.T) { testReport(t, adaptive) })
	t.Run("drivers", func(t *testing.T) { testDrivers(t, adaptive) })
}

// useTestLibrary puts the build that CUDACTX_TEST_SHIM names in the place of the committed one.
func useTestLibrary(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	if other := os.Getenv("CUDACTX_TEST_SHIM"); other != "" {
		committed := *shim.Library
		t.Cleanup(func() { *shim.Library = committed })
		*shim.Library = Must(os.ReadFile(other))(t)
	}
}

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
		"keep", "auto", "spin", "yield", "block", "adaptive", " SPIN\r\n", "\uFEFFspin", `"spin"`, "'spin' # fast", "spin\t# a, b=c", "# note\nspin",
		"spin,", ";spin;;Spin", "blocking_sync", "Blocking", "cudaDeviceScheduleBlockingSync", "cudaDeviceBlockingSync", "CU_CTX_SCHED_SPIN",
		"CU_CTX_BLOCKING_SYNC", "blocking-sync", "", " ", ",", "# only a note", `""`,
		"spin,block", "0=spin", "spin,1=block", "spin#fast", "4", "sleep", "schedulespin", "cuctxschedcuctxspin", "\x1b[2Jspin", strings.Repeat("spin", 99),
	} {
		r.environ = []string{"CUDACTX_SYNC=" + text}
		got := r.output(t, "resolver modes")
		policy, err := flags.Parse(text)
		switch mode, hasDefault := policy.Default(); {
		case err != nil || strings.Contains(policy.String(), "="):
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

// testDrivers tries drivers that are linked or placed in other ways.
func testDrivers(t *testing.T, r run) {
	r.environ = []string{"CUDA_VISIBLE_DEVICES=0"}
	on := func(buildFlags ...string) run {
		other := r
		other.settings.DriverPath = shimtest.BuildDriver(t, buildFlags...)
		return other
	}
	for _, linked := range []string{"-Wl,-z,lazy,-z,norelro,--hash-style=sysv", "-Wl,-z,now,-z,relro,--hash-style=gnu", "-fno-plt"} {
		other := on(linked)
		Equal(t, linked, other.output(t, "resolver modes"), "4 shim\n")
		redirected := other.output(t, "resolver protections")
		other.settings.FlagOnly = true
		Equal(t, "the protection of its memory", redirected, other.output(t, "resolver protections"))
	}

	unwritable := on("-Wl,-z,now,-z,relro")
	unwritable.environ = append(unwritable.environ, "MPROTECT_FAILS=1")
	for _, other := range []run{on("-DNO_YIELD"), unwritable} {
		Equal(t, "a driver that cannot be redirected", other.output(t, "resolver modes"), flagOnlyLine)
		other.settings.Report = true
		WantText(t, other.output(t, "resolver modes"), "flag_only: The shim could not redirect")
	}

	old := on("-DOLD")
	old.output(t, "dlopen old_driver")
	replaced := on()
	cmd := replaced.command(t, "dlopen replaced_driver")
	Check(t, os.Rename(old.settings.DriverPath, replaced.settings.DriverPath))
	Equal(t, "with a driver that was replaced", string(Must(cmd.CombinedOutput())(t)), "")
}

// testTraces holds every wait of the shim to what the Go schedule does, to the nanosecond.
func testTraces(t *testing.T, r run) {
	for _, tr := range trace.All(t) {
		tr = tr.InTheShim()
		var input, want strings.Builder
		fmt.Fprintln(&input, int64(tr.Host.Fixed), int64(tr.Host.Divisor), int64(tr.Host.Most))
		for i, outcomes := range tr.Replay() {
			for j, o := range outcomes {
				fmt.Fprintln(&input, int64(tr.Runs[i].Lengths[j]/time.Nanosecond))
				fmt.Fprintln(&want, int64(o.Late), o.Queries, o.Sleeps)
			}
		}
		r.input = input.String()
		mode := map[schedule.Style]flags.Mode{schedule.SpeedFirst: flags.Adaptive, schedule.Block: flags.Block}[tr.Style]
		if got := r.with(mode).output(t, "resolver trace"); got != want.String() {
			t.Errorf("%s: got\n%.100s\nwant\n%.100s", tr.Name, got, want.String())
		}
	}
}

func testReport(t *testing.T, r run) {
	r.settings.Report = true
	Equal(t, "a program that only loads the driver", r.output(t, "resolver no_cuda"), "")
	WantText(t, r.output(t, "resolver no_waits"), "cudactx: process ", "no wait was intercepted")

	report := r.output(t, "resolver forks")
	counts := regexp.MustCompile(`stream +(\d+) waits`).ReplaceAllString(report, "<$1>")
	Equal(t, "the reports of "+report, strings.Join(regexp.MustCompile(`<.*>|no wait`).FindAllString(counts, -1), ""), "<1><1><2>")
	WantText(t, r.output(t, "resolver waits"), "stream ", "event ", "context ", "other ")
	WantText(t, r.output(t, "resolver copies"), "copy ")
	WantText(t, r.output(t, "resolver requested_modes"), "cudactx:   state ") // which leaves junk in its page
	WantText(t, r.output(t, "resolver full_queue 64 30000"), "full queue ")
}
