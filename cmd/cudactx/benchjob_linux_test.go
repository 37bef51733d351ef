package main

// These tests try jobs on the C test driver under the real shim, in real time.

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// withTrialJobs adds "job NAME", which runs one of trial_scenarios.c on the first core alone, "unpinned-job NAME",
// and "pinned COMMAND...", which runs any command on that core.
func (s shell) withTrialJobs(t *testing.T) shell {
	var cores unix.CPUSet
	Check(t, unix.SchedGetaffinity(0, &cores))
	if cores.Count() < 2 {
		t.Skip("needs a core for the jobs, and another for the trials")
	}
	jobsCore := 0
	for !cores.IsSet(jobsCore) {
		jobsCore++
	}
	Place(t, fmt.Appendf(nil, "#!/bin/sh\nexec taskset -c %d \"$@\"\n", jobsCore), s.dir, "pinned")
	program := shimtest.BuildProgram(t, "trial_scenarios.c")
	Place(t, []byte("#!/bin/sh\nexec '"+program+"' resolver \"$@\"\n"), s.dir, "unpinned-job")
	Place(t, []byte("#!/bin/sh\nexec pinned unpinned-job \"$@\"\n"), s.dir, "job")
	return s
}

// testTrials runs one trial at a time, since each moves this whole process.
func (s shell) testTrials(t *testing.T) {
	s = s.withTrialJobs(t)
	t.Run("a planted cost", s.testPlantedCost)
	t.Run("no cost", s.testNoCost)
	t.Run("queries", s.testTrialOfQueries)
	t.Run("endings", s.testTrialEndings)
	t.Run("a second thread", s.testSecondThread)
	t.Run("cores", s.testTrialsCores)
	t.Run("a quota", s.testTrialsQuota)
}

func TestTrialsThatMeasureNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t).withJobs(t).withTrialJobs(t)
	AtOnce(t, map[string]func(*testing.T){"refusals": s.testRefusedTrials, "killed": s.testKilledTrial})
}

func TestBenchMeasuresTheDriverAndNotAnInheritedShim(t *testing.T) {
	t.Parallel()
	s := newShell(t).onDriver(t)
	const script = `cudactx run -- cudactx bench --ways driver-block --durations 1ms --time 2s >/dev/null & ` +
		`while kill -0 $! 2>/dev/null; do grep -hs cudactx-counters /proc/$!/maps; sleep 0.1; done; wait $!`
	Equal(t, "pages of counters that it made", s.run(t, script), " => 0")
}

func (s shell) testPlantedCost(t *testing.T) {
	pids := s.start(t, 4, "echo $$; cudactx run --sync spin job paced & cudactx run job slow_to_wake & cudactx run job slow_to_wake; true")
	var r report
	Eventually(t, "a loss of a third at least", func() bool { // on a busy machine, the spinning periods are slow too
		r = executeJSON(t, exitOK, "bench --for 3s --pid "+pids[0])
		t.Logf("%+v: %s", r.Trial, r.Recommendation)
		return r.Trial != nil && r.Trial.High < 67
	})
	Equal(t, "the launcher's workers that sleep", len(r.Trial.PIDs), 2)
	WantText(t, fmt.Sprint(r.Warnings), "leave out process", "its mode is spin")
}

func (s shell) testSecondThread(t *testing.T) {
	pid := s.start(t, 1, "cudactx run job slow_beside_steady")[0]
	Eventually(t, "a loss of a third at least", func() bool {
		r := executeJSON(t, exitOK, "bench --for 3s --pid "+pid).Trial
		return r != nil && r.High < 67
	})
}

func (s shell) testTrialsCores(t *testing.T) {
	allowed := func(pid string) string { return s.run(t, "grep Cpus_allowed: /proc/"+pid+"/status") }
	self := strconv.Itoa(os.Getpid())
	before := allowed(self)
	trial := s.start(t, 1, "echo $$; exec cudactx bench --for 1h --pid "+s.start(t, 1, "cudactx run unpinned-job paced")[0])[0]
	Eventually(t, "the trial's move off the core that the job happens to use", func() bool { return allowed(trial) != before })

	pid := s.start(t, 1, "cudactx run job paced")[0]
	execute(t, exitOK, "bench --for 1ms --pid "+pid)
	Equal(t, "the cores after a trial", allowed(self), before)

	output := s.awaitOutput(t, "pinned cudactx bench --for 2s --pid "+pid, "had no core but the job's")
	WantNoText(t, output, "Speed:")
}

// In a mount namespace of its own, the trial finds itself and the job in one group with a quota of half a CPU.
func (s shell) testTrialsQuota(t *testing.T) {
	s.needs(t, "unshare --mount true")
	Place(t, []byte(`mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/pod; echo 50000 100000 >/sys/fs/cgroup/pod/cpu.max
echo 0::/pod >groups; for pid in $$ $1; do mount --bind groups /proc/$pid/cgroup; done
exec cudactx bench --for 500ms --pid $1`), s.dir, "in-pod")
	s.awaitOutput(t, "unshare --mount sh in-pod "+s.start(t, 1, "cudactx run job paced")[0], "shares the job's CPU quota")
}

// One trial in twenty is meant to miss.
func (s shell) testNoCost(t *testing.T) {
	pid := s.start(t, 1, "cudactx run job paced")[0]
	Eventually(t, "bounds that hold 100%", func() bool {
		r := executeJSON(t, exitOK, "bench --for 1500ms --pid "+pid).Trial
		return r != nil && r.Low <= 100 && 100 <= r.High && r.CoresSaved > 0
	})
	var stdout string
	Eventually(t, "a speed", func() bool {
		stdout, _ = execute(t, exitOK, "bench --for 1s --pid "+pid)
		return strings.Contains(stdout, "Speed:")
	})
	WantText(t, stdout, "Processes:    "+pid, "adaptive against spin", "(95% bounds: ", "Cores saved:")
	stdout, _ = execute(t, exitOK, "bench --for 1ms --pid "+pid)
	WantText(t, stdout, "Cannot tell yet")
}

func (s shell) testTrialOfQueries(t *testing.T) {
	pid := s.start(t, 1, "pinned cudactx run scenario job queries")[0]
	Eventually(t, "queries that save a core, and fall", func() bool {
		r := executeJSON(t, exitOK, "bench --for 1s --pid "+pid).Trial
		return r != nil && r.QueriesTried && r.CoresSaved > 0.1 && r.Turns != nil && r.Turns.Sleeping < r.Turns.Spinning/2
	})
}

func (s shell) testRefusedTrials(t *testing.T) {
	for script, want := range map[string]string{
		"job paced":                         "no shim in it",
		"cudactx run --sync spin job paced": "its mode is spin",
		"cudactx run scenario job rests":    "the job is idle",
		"echo $$; sleep 60":                 "has not loaded the CUDA driver",
	} {
		_, stderr := execute(t, exitFailed, "bench --pid "+s.start(t, 1, script)[0])
		WantText(t, stderr, want)
	}
	for _, flags := range []string{"--for 1s", "--pid 1 --runs 2", "--pid 1 --simulate 1", "--pid 1 -- true", "--pid x", "--pid 1 --for 0"} {
		execute(t, exitUsage, "bench "+flags)
	}
}

// during runs a long trial, and calls an action once that shows a figure. It returns the exit code and all the output.
func during(t *testing.T, pid string, action func(cancel func())) string {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var output strings.Builder
	acted := false
	terminal := writerFunc(func(text []byte) {
		if output.Write(text); strings.Contains(string(text), "bounds") && !acted {
			acted = true
			action(cancel)
		}
	})
	code := run(ctx, world{stdout: &output, stderr: terminal, terminal: true}, []string{"bench", "--for", "1h", "--pid", pid})
	return fmt.Sprint(output.String(), "exit ", code)
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) { f(text); return len(text), nil }

func (s shell) testTrialEndings(t *testing.T) {
	pid := s.start(t, 1, "cudactx run job paced")[0]
	WantText(t, during(t, pid, func(cancel func()) { cancel() }), "/1h0m0s] ", "Speed: ", "exit 130")

	var first, second string
	Eventually(t, "a second trial's refusal", func() bool { // it rightly takes the job if the first gets no CPU for a second
		output := make(chan string, 1)
		first = during(t, pid, func(cancel func()) {
			go func() { output <- s.run(t, "cudactx bench --for 1ms --pid "+pid); cancel() }()
		})
		second = <-output
		return strings.Contains(second, "another trial is running")
	})
	WantText(t, first, "exit 130")
	WantText(t, second, "=> 1")

	WantText(t, during(t, pid, func(func()) { execute(t, exitOK, "set --sync spin "+pid) }), "Speed: ", "changed during the trial", "exit 1")
	Equal(t, "the mode that was set", executeJSON(t, exitOK, "ps "+pid).Processes[0].Mode, "spin")
	_, stderr := execute(t, exitFailed, "bench --pid "+pid)
	WantText(t, stderr, "has been switched to spin")

	execute(t, exitOK, "set --sync block "+pid)
	WantText(t, during(t, pid, func(func()) { Check(t, syscall.Kill(Must(strconv.Atoi(pid))(t), syscall.SIGKILL)) }),
		"block against spin", "ended during the trial", "exit 1")
}

// A trial that is killed leaves its request behind, as this one does.
func (s shell) testKilledTrial(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario job waits")[0]
	killed := Must(switcher.HoldForTrial(t.Context(), finder.Host(), []live.PID{live.PID(Must(strconv.Atoi(pid))(t))}))(t)
	defer killed.Close()
	Check(t, killed.Request(counters.TrialSpin))
	next := Must(switcher.HoldForTrial(t.Context(), finder.Host(), killed.PIDs))(t)
	defer next.Close()
	Check(t, next.Request(counters.TrialSpin))
	time.Sleep(counters.TrialLife)
	awaitState(t, pid, counters.Sleeping)
}
