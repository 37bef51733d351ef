package main

// These tests run jobs on the C test driver under the real shim, in real time. A state depends
// on the CPU that a job gets, so on a busy machine they sample until it shows.

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/live/tally"
	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// withJobs adds "scenario NAME [ARG...]", which runs one of live_scenarios.c or watch_scenarios.c.
func (s shell) withJobs(t *testing.T) shell {
	program := shimtest.BuildProgram(t, "live_scenarios.c", "watch_scenarios.c")
	Place(t, []byte("#!/bin/sh\nexec '"+program+"' resolver \"$@\"\n"), s.dir, "scenario")
	return s
}

// onDriver returns the same machine with a driver that can run the measuring kernel.
func (s shell) onDriver(t *testing.T, buildFlags ...string) shell {
	s.driver = shimtest.Build(t, "libcuda.so.1", append(buildFlags, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic", "kernel_driver.c")...)
	return s
}

// start runs a script until the test ends, and returns the IDs that its jobs print.
func (s shell) start(t *testing.T, jobs int, script string) (pids []string) {
	cmd := s.command(t, script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	Must(cmd.StdinPipe())(t)
	output := bufio.NewReader(Must(cmd.StdoutPipe())(t))
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for range jobs {
		pids = append(pids, strings.TrimSpace(Must(output.ReadString('\n'))(t)))
	}
	return pids
}

func awaitState(t *testing.T, pid string, want counters.State) (p processReport) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("last seen: %+v", p)
		}
	}()
	Eventually(t, "the state "+string(want), func() bool {
		listed := executeJSON(t, exitOK, "ps "+pid).Processes
		if len(listed) == 0 {
			t.Fatalf("process %s is not listed", pid)
		}
		p = listed[0]
		return p.State == want
	})
	return p
}

// A job counts as busy only while it gets much of a core, and a trial needs another core beside the job's.
// So these tests run one at a time, and ahead of whatever else the machine does.
func TestJobsThatNeedACore(t *testing.T) {
	t.Parallel()
	InChildWithPriority(t, func() {
		s := newShell(t).withJobs(t)
		t.Run("states", s.testStates)
		t.Run("Go waits", s.testGoWaits)
		t.Run("a hot thread", s.testHotThread)
		t.Run("queries", s.testQueries)
		t.Run("report", s.testReport)
		t.Run("bench", s.testStatesInBench)
		t.Run("trials", s.testTrials)
	})
}

func TestRunningJobs(t *testing.T) {
	t.Parallel()
	s := newShell(t).withJobs(t)
	AtOnce(t, map[string]func(*testing.T){"workers": s.testWorkers, "set": s.testSet, "watch": s.testWatch})
	t.Run("check", s.testCheckUnderTheShim)
}

func (s shell) testStates(t *testing.T) {
	for _, c := range []struct {
		script string
		state  counters.State
		mode   string
	}{
		{"cudactx run scenario job waits", counters.Sleeping, "adaptive"},
		{"cudactx run --sync block scenario job hangs", counters.Sleeping, "block"},
		{"cudactx run --sync spin scenario job waits", counters.Spinning, "spin"},
		{"cudactx run --sync keep scenario job hangs", counters.Spinning, "keep"},
		{"cudactx run scenario job queries", counters.Polling, "adaptive"},
		{"cudactx run scenario job computes", counters.HostBound, "adaptive"},
		{"cudactx run scenario job rests", counters.Idle, "adaptive"},
		{`cudactx run sh -c 'LD_LIBRARY_PATH=${DRIVER%/*}:$LD_LIBRARY_PATH scenario job waits'`, counters.Sleeping, "adaptive"},
		{`cudactx run sh -c 'LD_PRELOAD=libm.so.6 scenario job waits'`, counters.Bypassed, ""},
		{`cudactx run sh -c 'env -i LD_LIBRARY_PATH=${DRIVER%/*} ./scenario job waits; true'`, counters.Bypassed, ""},
		{"scenario job waits", counters.Unwrapped, ""},
	} {
		t.Run(c.script, func(t *testing.T) {
			pid := s.start(t, 1, c.script)[0]
			p := awaitState(t, pid, c.state)
			Equal(t, "mode", p.Mode, c.mode)
			if c.state != counters.Sleeping {
				AtMost(t, "the percentage saved", p.Saved, 25)
			} else if p.Saved <= 25 {
				Eventually(t, "a saved core", func() bool { return awaitState(t, pid, c.state).Saved > 25 })
			}
		})
	}
	t.Run("a library that only forwards to the driver", func(t *testing.T) {
		s := s
		s.driver = shimtest.BuildForwarder(t)
		awaitState(t, s.start(t, 1, "cudactx run --strict scenario job waits")[0], counters.FlagOnly)
	})
	t.Run("a driver that cannot be redirected", func(t *testing.T) {
		awaitState(t, s.onDriver(t, "-DNO_YIELD").start(t, 1, "cudactx run scenario job waits")[0], counters.FlagOnly)
	})
}

func (s shell) testWorkers(t *testing.T) {
	pids := s.start(t, 2, "cudactx run scenario workers rests waits")
	Eventually(t, "one process that sleeps, and one that has never waited", func() bool {
		sleeping, neverWaited := 0, 0
		for _, p := range executeJSON(t, exitOK, "ps").Processes {
			switch {
			case !slices.Contains(pids, strconv.Itoa(int(p.PID))):
			case p.State == counters.Sleeping:
				sleeping++
			case p.Totals.Waits == 0:
				neverWaited++
			}
		}
		return sleeping == 1 && neverWaited == 1
	})
	stdout, _ := execute(t, exitOK, "ps --prometheus", strings.Join(pids, "\n"))
	WantText(t, stdout, `cudactx_process_info{pid="`+pids[0]+`",command="`, `cudactx_process_waits_total{pid="`+pids[1]+`",kind="stream"} `)
}

// Go's waits are loops around a query too, but they count as waits, and follow a set.
func (s shell) testGoWaits(t *testing.T) {
	pid := s.onDriver(t).start(t, 1, "echo $$; exec cudactx run '"+Must(os.Executable())(t)+"' -test.run=AsAGoJob -- 5ms")[0]
	Eventually(t, "its first waits", func() bool {
		snapshot, err := tally.Sample(t.Context(), finder.Host(), []live.PID{live.PID(Must(strconv.Atoi(pid))(t))}, 0)
		return err == nil && snapshot.Processes[0].Totals != nil && snapshot.Processes[0].Totals.All().Asleep > 0
	})
	Equal(t, "queries of the program's own", awaitState(t, pid, counters.Sleeping).Totals.Queries, 0)
	Must(switcher.Set(finder.Host(), []live.PID{live.PID(Must(strconv.Atoi(pid))(t))}, switcher.Request{Mode: flags.Spin}))(t)
	awaitState(t, pid, counters.Spinning)
}

// TestAsAGoJob waits through the library for kernels of the length that its argument gives, until it is killed.
func TestAsAGoJob(t *testing.T) {
	if flag.NArg() == 0 {
		t.Skip("for a child process")
	}
	manager := Must(cudactx.Open(t.Context()))(t)
	gpu := Must(manager.Retain(t.Context(), 0))(t)
	lane := Must(Must(bench.NewRig(manager, gpu))(t).NewLane())(t)
	for length := Must(time.ParseDuration(flag.Arg(0)))(t); ; {
		Check(t, lane.Launch(length))
		Check(t, gpu.WaitStream(t.Context(), lane.Stream))
	}
}

func TestAProcessThatInstallsTheShimShows(t *testing.T) {
	onTestDriver := func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+filepath.Dir(shimtest.BuildDriver(t)))
	}
	InChild(t, onTestDriver, func() {
		self := strconv.Itoa(os.Getpid())
		Check(t, intercept.Install())
		execute(t, exitFailed, "ps "+self) // a shim without a driver is no job
		Must(cuda.Load())(t)
		awaitState(t, self, counters.Idle) // and not unwrapped, though it has no page yet
		manager := Must(cudactx.Open(t.Context(), cudactx.WithPolicy(Must(flags.Parse("1=block"))(t))))(t)
		Equal(t, "its modes", executeJSON(t, exitOK, "ps "+self).Processes[0].Mode, "block")
		Check(t, manager.Close())
	})
}

func (s shell) testSet(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario job hangs")[0] // so each switch comes in the middle of one wait
	was := "adaptive"
	for _, mode := range []string{"spin", "block", "spin", "adaptive"} {
		stdout, _ := execute(t, exitOK, "set "+pid+" --sync "+strings.ToUpper(mode))
		Equal(t, "output", stdout, fmt.Sprintf("process %s: %s (was %s)\n", pid, mode, was))
		want := counters.Sleeping
		if mode == "spin" {
			want = counters.Spinning
		}
		Equal(t, "mode", awaitState(t, pid, want).Mode, mode)
		was = mode
	}

	bare, yields := s.start(t, 1, "scenario job rests")[0], s.start(t, 1, "cudactx run --sync yield scenario job rests")[0]
	stdout, stderr := execute(t, exitFailed, "set --sync spin --sync block", bare+","+yields, pid)
	Equal(t, "the one that can be switched", stdout, "process "+pid+": block (was adaptive)\n")
	WantText(t, stderr, "process "+bare+": there is no shim", "process "+yields+": device 0 is left in mode yield")
}

// afterWrite is standard output that runs a function after each sample has been printed.
type afterWrite struct {
	io.Writer
	run func()
}

func (w afterWrite) Write(text []byte) (int, error) {
	defer w.run()
	return w.Writer.Write(text)
}

func (s shell) testWatch(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario job waits")[0]
	var stdout, stderr strings.Builder
	endAfterTwo := afterWrite{&stdout, func() {
		if strings.Count(stdout.String(), "Cores saved") == 2 {
			Check(t, syscall.Kill(Must(strconv.Atoi(pid))(t), syscall.SIGTERM))
		}
	}}
	ctx, cancel := context.WithTimeout(t.Context(), 100*sampleTime)
	defer cancel()
	Equal(t, "exit code", run(ctx, world{endAfterTwo, &stderr, false, nil}, []string{"ps", "--watch", pid}), exitFailed)
	WantText(t, stderr.String(), "process "+pid+": it ")
	WantNoText(t, stdout.String(), "\x1b")
}

// awaitOutput runs a script until its output has a text, and returns that output.
func (s shell) awaitOutput(t *testing.T, script, text string) (output string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%q from %s", text, script), func() bool {
		output = s.run(t, script)
		return strings.Contains(output, text)
	})
	return output
}

var stateOfJob = map[string]counters.State{"waits": counters.Sleeping, "queries": counters.Polling, "computes": counters.HostBound}

func (s shell) testReport(t *testing.T) {
	for kind, state := range stateOfJob {
		s.awaitOutput(t, "cudactx run --report --full-command scenario job "+kind+" 10", fmt.Sprintf("state %s: %s", state, state.Sentence()))
	}
	output := s.awaitOutput(t, "cudactx run --report --full-command --sync spin scenario job waits 10 '\033[2J\n\u00e4'", "state spinning: ")
	WantText(t, output, "stream 10 waits", "resolver job waits 10 ?[2J??? cudactx: mode spin cudactx: time ")
	var wall, cpu float64
	_, times, _ := strings.Cut(output, "cudactx: time ")
	Must(fmt.Sscanf(times, "%f s wall, %f s CPU", &wall, &cpu))(t)
	AtLeast(t, "the wall time in "+output, wall, 0.1)
	Above(t, "the CPU time in "+output, cpu, 0)
	AtMost(t, "the CPU time in "+output, cpu, 1.1*wall)

	WantText(t, s.run(t, "cudactx run --report --full-command --sync block,1=spin program"), "mode 0=block,1=spin")
	WantText(t, s.run(t, "cudactx run --report --full-command scenario job waits 1 "+strings.Repeat("x", 5000)), "xxx... cudactx: mode adaptive")
	WantText(t, s.run(t, `mkfifo in out; cudactx run --report --full-command scenario job waits <in >out & exec 7>in; read pid <out; cudactx set --sync block $pid; exec 7>&-; wait`),
		"cudactx: mode block")
}

func (s shell) testStatesInBench(t *testing.T) {
	for kind, state := range stateOfJob {
		// Only the worker does that, and it skips its exit handlers.
		output := s.awaitOutput(t, "cudactx bench --runs 1 -- scenario workers rests "+kind+" 15", fmt.Sprintf("its state was %s: %s", state, state.Sentence()))
		WantTextIf(t, kind != "waits", output, "No wait was intercepted")
	}
}

func (s shell) testCheckUnderTheShim(t *testing.T) {
	good := s.onDriver(t)
	var r report
	Check(t, json.Unmarshal(Must(good.command(t, "SYNC=spin cudactx check --device 1 --json").Output())(t), &r))
	if wait := r.Shim.Wait; wait == nil || wait.Ordinal != 1 || !wait.Redirected || !wait.Paused || wait.CPU <= 0 || wait.MedianLate <= 0 {
		t.Errorf("under the shim: %+v, %+v", r.Shim, wait)
	}
	const check = "cudactx check --sync block"
	silent := s.onDriver(t, "-DNO_YIELD", "-DIMPORTS_YIELD")
	WantText(t, silent.run(t, check), "Under the shim: FAILED", "does not call sched_yield", "=> 1")
	WantText(t, s.onDriver(t, "-DNO_YIELD").run(t, check), "Under the shim: FAILED", "cannot redirect", "=> 1")
	for script, reason := range map[string]string{
		check + " --no-shim":                    "--no-shim",
		check + " --timeout 5s":                 "too little time",
		check + " --simulate 1":                 "the simulator",
		"CUDACTX_CACHE=/dev/null/none " + check: "CUDACTX_CACHE",
	} {
		WantText(t, silent.run(t, script), "Under the shim: not tried", reason, "=> 0")
	}
}
