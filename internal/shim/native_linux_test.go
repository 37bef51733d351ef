//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// run is one run of the C program under the shim.
type run struct {
	program, driver string
	dir             shim.Dir
	settings        shim.Settings
	input           string
	environ         []string
}

func (r run) with(mode flags.Mode) run {
	r.settings.Modes = &shim.Modes{Fallback: mode}
	return r
}

// withSecond gives the driver's second device a mode of its own.
func (r run) withSecond(mode flags.Mode) run {
	r.settings.Modes = &shim.Modes{Fallback: r.settings.Modes.Fallback, Rules: []shim.Rule{{UUID: shimtest.UUIDs[1], Mode: mode}}}
	return r
}

func (r run) command(t testing.TB, words string) *exec.Cmd {
	cmd := shimtest.Command(t, append([]string{r.program}, strings.Fields(words)...)...)
	cmd.Env = append(os.Environ(), "LD_PRELOAD="+r.dir.Preload(), shim.SettingsVariable+"="+r.settings.String(), "LD_LIBRARY_PATH="+filepath.Dir(r.driver))
	cmd.Env = shimtest.ForProgram(append(cmd.Env, r.environ...))
	cmd.Stdin = strings.NewReader(r.input)
	return cmd
}

func (r run) output(t testing.TB, words string) string {
	t.Helper()
	output, err := r.command(t, words).CombinedOutput()
	if err != nil {
		t.Errorf("%s under %s: %v\n%s", words, r.settings, err, output)
	}
	return string(output)
}

// each runs scenarios that print nothing.
func (r run) each(t *testing.T, route string, scenarios ...string) {
	t.Helper()
	for _, scenario := range scenarios {
		if output := r.output(t, route+" "+scenario); !t.Failed() {
			Equal(t, "the output of "+scenario, output, "")
		}
	}
}

// TestNative runs the scenarios in testdata, which check themselves.
func TestNative(t *testing.T) {
	driver := shimtest.BuildDriver(t)
	scenarios := shimtest.Build(t, "scenarios.o", "-r", "-nostdlib", "flag_scenarios.c", "wait_scenarios.c", "schedule_scenarios.c", "counter_scenarios.c",
		"choice_scenarios.c", "query_scenarios.c", "age_scenarios.c")
	adaptive := run{program: shimtest.BuildProgram(t, scenarios), driver: driver, dir: testDir(t)}.with(flags.Adaptive)

	t.Run("every route", func(t *testing.T) {
		linked := adaptive
		linked.program = shimtest.BuildProgram(t, "-DDIRECT", scenarios, driver)
		for route, r := range map[string]run{"resolver": adaptive, "dlopen": adaptive, "direct": linked} {
			r.each(t, route, "waits", "copies", "launches_and_queries", "primary_flags", "own_contexts", "green_context", "unknown_version")
		}
	})
	t.Run("harmless", func(t *testing.T) {
		for _, mode := range []flags.Mode{flags.Adaptive, flags.Block} {
			adaptive.with(mode).each(t, "resolver", "waits", "copies", "thread_state", "no_cancellation_point", "fault",
				"bad_arguments", "nested_calls", "unwinding", "hook_of_the_same_name", "exit_during_waits",
				"kernel_waits_for_a_later_launch", "threads")
		}
		for call := range strings.FieldsSeq("cuCtxGetCurrent cuCtxGetDevice cuDeviceGetUuid_v2 cuDevicePrimaryCtxGetState cuDevicePrimaryCtxSetFlags_v2") {
			adaptive.each(t, "resolver", "failing_call "+call)
		}
	})
	t.Run("writes of flags", func(t *testing.T) {
		adaptive.each(t, "resolver", "no_bit_is_lost", "no_needless_write", "nested_writes", "retain_beside_a_blocked_write", "two_first_retains",
			"calls_during_a_write", "fork_under_a_lock")
	})
	t.Run("full queues", func(t *testing.T) {
		adaptive.each(t, "resolver", "full_queue_then_empty_kernels", "full_queue_after_a_wait", "full_queue_of_another_device", "first_launch")
		for _, depth := range []int{64, 1020, 4096} {
			for _, length := range []time.Duration{30 * time.Microsecond, 300 * time.Microsecond, 5 * time.Millisecond} {
				adaptive.each(t, "resolver", fmt.Sprint("full_queue ", depth, " ", length.Nanoseconds()))
			}
		}
	})
	t.Run("schedule", func(t *testing.T) {
		adaptive.each(t, "resolver", "predictions", "pipeline", "short_waits", "warm_core", "any_work", "early_ends", "requests_after_idling",
			"short_steps_of_a_busy_host", "nothing_learnt_under_spin", "slow_looks",
			"other_launches", "interrupted_sleeps", "work_through_a_full_queue", "sizes_of_copies", "work_that_was_not_seen",
			"slow_looks_under_block", "runs_of_waits", "short_waits_after_a_long_one", "interrupted_looks")
	})
	t.Run("traces", func(t *testing.T) { testTraces(t, adaptive) })
	t.Run("modes", func(t *testing.T) { testModes(t, adaptive) })
	t.Run("default", func(t *testing.T) { testDefault(t, adaptive) })
	t.Run("settings", func(t *testing.T) { testSettings(t, adaptive) })
	t.Run("disabled", func(t *testing.T) { testDisabled(t, adaptive) })
	t.Run("queries", func(t *testing.T) {
		r := adaptive
		r.each(t, "resolver", "queries_spin")
		r.settings.Queries = counters.QueriesSleep
		r.each(t, "resolver", "query_loops", "queries_between_work", "queries_of_several", "queries_given_up", "monitors", "requested_queries")
	})
	t.Run("environment", func(t *testing.T) { testEnvironment(t, adaptive) })
	t.Run("counters", func(t *testing.T) {
		adaptive.withSecond(flags.Spin).each(t, "resolver", "counters", "waits_in_the_driver", "long_poll", "cost_of_sleeps", "two_devices_at_once", "requested_modes", "small_file_limit",
			"failing_page 0", "failing_page 1024", "slow_prediction", "slow_after_sleeps", "trials", "closed_descriptors",
			"ages", "ended_threads", "more_threads_than_slots", "fiber_leaves_a_wait",
			"left_waits longjmp", "left_waits exception", "left_waits exit", "left_waits cancellation")
	})
	t.Run("report", func(t *testing.T) { testReport(t, adaptive) })
	t.Run("drivers", func(t *testing.T) { testDrivers(t, adaptive) })
}

// testDir writes the shim's files. CUDACTX_TEST_SHIM may name another build of the shim than the
// committed one, and CUDACTX_TEST_SHIM_ARCH another architecture than this one.
func testDir(t testing.TB) shim.Dir {
	arch := cmp.Or(os.Getenv("CUDACTX_TEST_SHIM_ARCH"), runtime.GOARCH)
	library := Must(os.ReadFile(cmp.Or(os.Getenv("CUDACTX_TEST_SHIM"), "lib/shim_"+arch+".so")))(t)
	return shimtest.WriteFiles(t, shim.FilesFor(arch, library, Must(os.ReadFile("lib/stage_"+arch+".so"))(t)))
}

// testDrivers tries drivers that are linked or placed in other ways.
func testDrivers(t *testing.T, r run) {
	r.environ = []string{"CUDA_VISIBLE_DEVICES=0"}
	on := func(buildFlags ...string) run {
		other := r
		other.driver = shimtest.BuildDriver(t, buildFlags...)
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
	unwritable.environ = append(unwritable.environ, "MPROTECT_FAILS=1") // for one slot, and not for the symbols
	for _, other := range []run{on("-DNO_YIELD"), unwritable} {
		Equal(t, "a driver that cannot be redirected", other.output(t, "resolver modes"), flagOnlyLine)
		other.settings.Report = true
		WantText(t, other.output(t, "resolver modes"), "flag_only: The shim could not redirect")
	}

	forwarding := r
	forwarding.driver = shimtest.BuildForwarder(t)
	forwarding.settings.Report = true
	for route, trueFlags := range map[string]string{"resolver": "0\n", "dlopen": "4\n"} {
		WantText(t, forwarding.output(t, route+" forwarded"), "flag_only: ", "\n"+trueFlags)
	}

	on("-DOLD").output(t, "dlopen old_driver")
}

func testReport(t *testing.T, r run) {
	r.settings.Report = true
	Equal(t, "a program that only loads the driver", r.output(t, "resolver no_cuda"), "")
	WantText(t, r.output(t, "resolver no_waits"), "cudactx: process ", "no wait was intercepted")

	for scenario, want := range map[string]string{"forks": "<1><1><2>", "forks_without_a_page": "<1><1>"} {
		report := r.output(t, "resolver "+scenario)
		counts := regexp.MustCompile(`stream +(\d+) waits`).ReplaceAllString(report, "<$1>")
		Equal(t, "the reports of "+report, strings.Join(regexp.MustCompile(`<.*>|no wait`).FindAllString(counts, -1), ""), want)
	}
	WantText(t, r.output(t, "resolver waits"), "stream ", "event ", "context ", "other ")
	WantText(t, r.output(t, "resolver copies"), "copy ")
	WantText(t, r.output(t, "resolver requested_modes"), "cudactx:   state ") // which leaves junk in its page
	WantText(t, r.output(t, "resolver full_queue 64 30000"), "full queue ")

	WantText(t, r.output(t, "resolver waits secret"), "command    program\n")

	r.settings.FullCommand = true
	WantText(t, r.withSecond(flags.Spin).output(t, "resolver known_times \x1b[2J"), " 2 waits      2.0", " s asleep     0.00",
		" resolver known_times ?[2J\n", "mode       0=adaptive,1=spin\n", "time       3.000 s wall, ", "since it first used a GPU\n")
}

// BenchmarkWrapper gives what a wrapper adds to a call of the test driver, from the fastest batch
// of each. A query's wrapper counts, and reads the clock. A wait's also keeps the hints, and under
// spin it times the driver.
func BenchmarkWrapper(b *testing.B) {
	r := run{program: shimtest.BuildProgram(b, "counter_scenarios.c"), driver: shimtest.BuildDriver(b, "-O2"), dir: testDir(b)}
	for _, call := range []string{"cuStreamQuery", "cuStreamSynchronize"} {
		for _, mode := range []flags.Mode{flags.Adaptive, flags.Spin} {
			b.Run(call+"/"+mode.String(), func(b *testing.B) {
				var bare, wrapped float64
				Must(fmt.Sscan(r.with(mode).output(b, fmt.Sprint("resolver call_cost ", call, " ", b.N)), &bare, &wrapped))(b)
				b.ReportMetric(0, "ns/op") // which would be a pair of batches
				b.ReportMetric(bare, "bare-ns/call")
				b.ReportMetric(wrapped-bare, "added-ns/call")
			})
		}
	}
}
