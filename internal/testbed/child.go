package testbed

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const childVariable = "CUDACTX_TEST_CHILD"

// Rerun returns a command that starts the test binary again. Under an emulator,
// CUDACTX_TEST_EXEC holds the emulator's command line.
func Rerun(t testing.TB, args ...string) *exec.Cmd {
	words := append(strings.Fields(os.Getenv("CUDACTX_TEST_EXEC")), Must(os.Executable())(t))
	return exec.CommandContext(t.Context(), words[0], append(words[1:], args...)...)
}

// InChild runs body in a process of its own, for what cannot be undone in a process:
// loading a library, or a GPU fault. prepare, which may be nil, runs in the parent
// and may change the child's environment and directory.
func InChild(t *testing.T, prepare func(*exec.Cmd), body func()) {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		body()
		return
	}
	var pattern []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(name)+"$")
	}
	cmd := Rerun(t, "-test.v", "-test.timeout=5m", "-test.run="+strings.Join(pattern, "/"))
	// Under the race detector, a process otherwise sleeps for a second before it exits.
	cmd.Env = append(os.Environ(), childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	if prepare != nil {
		prepare(cmd)
	}
	output, err := cmd.CombinedOutput()
	// Indented, so that the child's verdicts are not taken for this process's.
	report := strings.ReplaceAll("\n"+strings.TrimSpace(string(output)), "\n", "\n| ")
	switch {
	case err == nil && strings.Contains(report, "--- SKIP: "+t.Name()+" "):
		t.Skip(report)
	case err != nil || !strings.Contains(report, "--- PASS: "+t.Name()+" "):
		t.Fatalf("child process: %v%s", err, report)
	}
	t.Log(report)
}

// InChildWithPriority is InChild for a test that needs most of a core. Where the user may, the child and
// all that it starts get a higher priority, so that the test passes on a busy machine too.
func InChildWithPriority(t *testing.T, body func()) {
	t.Helper()
	InChild(t, func(cmd *exec.Cmd) {
		if nice, err := exec.LookPath("nice"); err == nil { // which runs the command anyway if it is refused
			cmd.Path, cmd.Args = nice, append([]string{"nice", "-n", "-10"}, cmd.Args...)
		}
	}, body)
}

// AtOnce runs subtests that mostly sleep, all at the same time. With t.Parallel, only as many would run as there are cores.
func AtOnce(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// OnBothInChild runs a test in a new process for each of Machines.
func OnBothInChild(t *testing.T, test func(t *testing.T, machine string)) {
	t.Helper()
	for _, machine := range Machines {
		t.Run(machine, func(t *testing.T) {
			if os.Getenv(childVariable) == "" {
				Driver(t, machine) // skips without starting a process
			}
			InChild(t, nil, func() { test(t, machine) })
		})
	}
}

// OnBothInChildWithFakeClock is OnBothInChild with the simulator on the fake clock.
func OnBothInChildWithFakeClock(t *testing.T, test func(t *testing.T, machine string)) {
	t.Helper()
	OnBothInChild(t, func(t *testing.T, machine string) {
		WithFakeClock(t, machine, func(t *testing.T) { test(t, machine) })
	})
}

// Eventually waits for something that happens in the background. Its limit is
// only there to end a test that would hang.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// Goroutines is runtime.NumGoroutine without those that are just ending, which a fake
// clock does not wait for. Asking for all stacks stops the world, and so lets them end.
func Goroutines() int {
	runtime.Stack(make([]byte, 1), true)
	return runtime.NumGoroutine()
}
