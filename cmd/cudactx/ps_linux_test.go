package main

// These tests look at jobs under the real shim as an operator does, in the same way as live_linux_test.go.

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAnOperatorsView(t *testing.T) {
	t.Parallel()
	s := newShell(t).withJobs(t)
	AtOnce(t, map[string]func(*testing.T){
		"a hung rank":               s.testHungRank,
		"a launcher":                s.testLauncher,
		"secrets":                   s.testSecrets,
		"jobs that are hard to see": s.testHardToSee,
		"the program's own block":   s.testOwnBlock,
		"a MIG instance":            s.testMIG,
		"the first stage alone":     s.testFirstStageAlone,
		"refusals":                  s.testRefusals,
		"namespaces":                s.testNamespaces,
		"cgroups":                   s.testCgroups,
		"a stuck process":           s.testStuck,
		"export":                    s.testExport,
	})
	// These two use the same file names.
	t.Run("set --all", s.testSetAll)
	t.Run("export with hidepid", s.testExportWithHidepid)
}

// needs skips a test if this user or kernel cannot run a command.
func (s shell) needs(t *testing.T, script string) {
	if output := s.run(t, script); !strings.HasSuffix(output, "=> 0") {
		t.Skipf("needs %s: %s", script, output)
	}
}

// reportOf runs a script that prints the JSON of ps.
func (s shell) reportOf(t *testing.T, script string) (r report) {
	t.Helper()
	output, _ := s.command(t, script).Output()
	if err := json.Unmarshal(output, &r); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, s.run(t, script))
	}
	return r
}

func (s shell) testHungRank(t *testing.T) {
	began := time.Now()
	healthy := s.start(t, 1, "SLURM_JOB_ID=4242 SLURM_PROCID=7 RANK=0 cudactx run scenario job waits")[0]
	tests := map[string]func(*testing.T){}
	for _, mode := range []string{"adaptive", "block", "spin", "keep"} {
		tests[mode] = func(t *testing.T) {
			hung := s.start(t, 1, "SLURM_JOB_ID=4242 SLURM_PROCID=7 RANK=1 cudactx run --sync "+mode+" scenario job hangs")[0]
			var p processReport
			Eventually(t, "a wait of a second", func() bool { p = executeJSON(t, exitOK, "ps "+hung).Processes[0]; return *p.Waiting >= 1 })
			AtMost(t, "the age of the wait", *p.Waiting, time.Since(began).Seconds())
			Equal(t, "whose it is", fmt.Sprintln(p.User, p.JobID, *p.Rank, p.Devices[0].UUID),
				fmt.Sprintln(Must(user.Current())(t).Username, jobOr("4242"), 1, shimtest.UUIDs[0]))
			WantText(t, s.awaitOutput(t, "cudactx ps "+healthy+" "+hung, "WAITING"), "RANK", shimtest.UUIDs[0][:12])
			AtMost(t, "the percentage saved", p.Saved, 100)
		}
	}
	AtOnce(t, tests)
}

func (s shell) testHotThread(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario beside VLLM::Queue")[0]
	var p processReport
	Eventually(t, "a hot thread", func() bool { p = awaitState(t, pid, counters.Sleeping); return p.Hot != nil })
	Equal(t, "the busiest", p.Hot.Threads[0].Name, "VLLM::Queue")
	WantText(t, p.Hot.Advice, "VLLM_SLEEP_WHEN_IDLE=1")
	pid = s.start(t, 1, "cudactx run --sync spin scenario job hangs")[0]
	Eventually(t, "a job that is hot in its waits alone", func() bool {
		p = awaitState(t, pid, counters.Spinning)
		return p.CPU > 40 && p.Hot == nil
	})
}

func (s shell) testLauncher(t *testing.T) {
	ids := s.start(t, 3, "echo $$; exec 7<&0; for rank in 0 1; do RANK=$rank cudactx run scenario loaders 2 <&7 & done; wait")
	launcher, workers := ids[0], ids[1:]
	var listed []string
	for _, p := range executeJSON(t, exitOK, "ps "+launcher).Processes {
		listed = append(listed, strconv.Itoa(int(p.PID)))
	}
	Equal(t, "the workers, without their loaders", fmt.Sprint(slices.Sorted(slices.Values(listed))), fmt.Sprint(slices.Sorted(slices.Values(workers))))
	stdout, _ := execute(t, exitOK, "set --sync spin "+launcher)
	Equal(t, "switched in "+stdout, strings.Count(stdout, ": spin (was adaptive)\n"), 2)
	WantText(t, awaitState(t, workers[0], counters.Spinning).Advice, "--sync adaptive")
}

func (s shell) testSecrets(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario job rests 0 --api-key SECRET")[0]
	short, _ := execute(t, exitOK, "ps --prometheus "+pid)
	WantText(t, short, `command="program"`)
	WantNoText(t, short, "SECRET")
	full, _ := execute(t, exitOK, "ps --prometheus --full-command "+pid)
	WantText(t, full, "--api-key SECRET")
}

// It is not parallel, since the table holds every job of the machine.
func TestTheTableLeavesOutLoaders(t *testing.T) {
	s := newShell(t).withJobs(t)
	const arguments = " --config /a/long/path/to/the/configuration/of/the/experiment.yaml --seed "
	first := s.start(t, 1, "cudactx run scenario loaders 3"+arguments+"111")[0]
	second := s.start(t, 1, "cudactx run scenario loaders 3"+arguments+"222")[0]
	table := inTerminal(t, s.command(t, "cudactx ps"), 80)
	for line := range strings.Lines(table) {
		AtMost(t, "the length of "+line, len([]rune(strings.TrimSpace(line))), 80)
	}
	Equal(t, "rows for each in\n"+table, fmt.Sprint(strings.Count(table, "...111"), strings.Count(table, "...222")), "1 1")
	WantText(t, table, "\n"+first+" ", "\n"+second+" ", "have used no GPU")
	all, _ := execute(t, exitOK, "ps --json")
	Equal(t, "processes in the JSON", strings.Count(all, `"111"`), 4)
}

// inTerminal returns what a command prints to a terminal of a width.
func inTerminal(t *testing.T, cmd *exec.Cmd, width uint16) string {
	controller := Must(os.OpenFile("/dev/ptmx", os.O_RDWR, 0))(t)
	defer func() { _ = controller.Close() }()
	Check(t, unix.IoctlSetPointerInt(int(controller.Fd()), unix.TIOCSPTLCK, 0))
	Check(t, unix.IoctlSetWinsize(int(controller.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: 24}))
	terminal := Must(os.OpenFile(fmt.Sprint("/dev/pts/", Must(unix.IoctlGetInt(int(controller.Fd()), unix.TIOCGPTN))(t)), os.O_RDWR|unix.O_NOCTTY, 0))(t)
	cmd.Stdout = terminal
	Check(t, cmd.Start())
	Check(t, terminal.Close())
	var output strings.Builder
	_, _ = controller.WriteTo(&output) // which ends in an error when the command does
	Check(t, cmd.Wait())
	return output.String()
}

func (s shell) testHardToSee(t *testing.T) {
	for _, c := range []struct {
		script string
		state  counters.State
		advice string
	}{
		{"cudactx run scenario headless", counters.Sleeping, ""},
		{"cudactx run scenario titled", counters.Sleeping, ""},
		{`cudactx run sh -c 'ulimit -f 1; exec scenario job hangs'`, counters.Unknown, "could not make its counters"},
		{`cudactx run sh -c 'ulimit -f 1; exec scenario titled'`, counters.Unknown, "could not make its counters"},
		{`exec cudactx run sh -c 'LD_PRELOAD= exec scenario titled'`, counters.Unknown, "overwritten its environment"},
		{`cudactx run sh -c 'LD_PRELOAD= scenario titled; true'`, counters.Bypassed, "LD_PRELOAD"},
		{`cudactx run sh -c 'CUDACTX_DISABLE=1 scenario job rests'`, counters.Unwrapped, "CUDACTX_DISABLE"},
	} {
		t.Run(c.script, func(t *testing.T) {
			pid := s.start(t, 1, c.script)[0]
			if strings.Contains(c.script, "headless") {
				Eventually(t, "the end of the main thread", func() bool { return strings.Contains(string(Must(os.ReadFile("/proc/"+pid+"/stat"))(t)), ") Z ") })
			}
			p := awaitState(t, pid, c.state)
			WantText(t, p.Advice, c.advice)
			WantText(t, p.Command[0], "program")
		})
	}
}

func (s shell) testQueries(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario job queries")[0]
	WantText(t, awaitState(t, pid, counters.Polling).Advice, "--queries sleep")
	stdout, _ := execute(t, exitOK, "set --queries sleep "+pid)
	Equal(t, "output", stdout, "process "+pid+": adaptive, queries sleep (was adaptive, queries spin)\n")
	Equal(t, "queries", awaitState(t, pid, counters.Sleeping).Queries, "sleep")
	stdout, _ = execute(t, exitOK, "ps "+pid)
	WantText(t, stdout, "QUERIES")
	execute(t, exitOK, "set --queries spin --sync block "+pid)
	Equal(t, "mode", awaitState(t, pid, counters.Polling).Mode, "block")
}

func (s shell) testOwnBlock(t *testing.T) {
	pid := s.start(t, 1, "cudactx run scenario chooses")[0]
	stdout, _ := execute(t, exitOK, "ps "+pid)
	WantText(t, stdout, "keep ("+pid+"): The program itself chose block")
	Equal(t, "in the JSON", executeJSON(t, exitOK, "ps "+pid).Processes[0].Devices[0].ProgramChose, true)
}

func (s shell) testMIG(t *testing.T) {
	want := strings.Replace(shimtest.UUIDs[0], "GPU", "MIG", 1)
	for _, sign := range []string{"uuid", "name"} {
		pid := s.start(t, 1, "cudactx run scenario instance "+sign)[0]
		Equal(t, "told by its "+sign, executeJSON(t, exitOK, "ps "+pid).Processes[0].Devices[0].UUID, want)
		metrics, _ := execute(t, exitOK, "ps --prometheus "+pid)
		WantText(t, metrics, `gpus="`+want+`"`)
	}
}

func (s shell) testFirstStageAlone(t *testing.T) {
	pid := s.start(t, 1, "cudactx run sh -c 'echo $$; read line'")[0]
	WantText(t, string(Must(os.ReadFile("/proc/"+pid+"/maps"))(t)), shim.PreloadName)
	_, stderr := execute(t, exitFailed, "ps "+pid)
	WantText(t, stderr, "has not loaded the CUDA driver")
}

func (s shell) testRefusals(t *testing.T) {
	const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "
	s.needs(t, "unshare --mount --pid --fork --mount-proc "+asNobody+"true")
	ids := s.start(t, 2, "echo $$; cudactx run "+asNobody+"--inh-caps +dac_override --ambient-caps +dac_override scenario job hangs; true")
	launcher, pid := ids[0], ids[1]
	for without, hint := range map[string]string{
		"-sys_ptrace":                     "the capability SYS_PTRACE",
		"-sys_ptrace,-sys_admin,-perfmon": "the capability SYS_PTRACE", // which hides even its memory map
		"-dac_override,-dac_read_search":  "the capability DAC_READ_SEARCH",
		"-all":                            "the capabilities SYS_PTRACE and DAC_READ_SEARCH",
	} {
		reader := "setpriv --bounding-set " + without + " cudactx "
		r := s.reportOf(t, reader+"ps --json")
		Above(t, "the processes refused without "+without, r.Unseen.Refused, 0)
		WantText(t, fmt.Sprint(r.Warnings), hint)
		output := s.run(t, reader+"ps "+pid+"; "+reader+"set --sync spin "+pid)
		Above(t, "the hints in "+output, strings.Count(output, hint), 1)
		WantNoText(t, output, "descriptor")
	}
	WantText(t, s.run(t, "setpriv --bounding-set -dac_override,-dac_read_search cudactx ps "+launcher), pid, "DAC_READ_SEARCH")
	WantText(t, s.run(t, "setpriv --bounding-set -all cudactx ps"), "You were refused", "SYS_PTRACE")
	metrics := s.run(t, "setpriv --bounding-set -all cudactx ps --prometheus")
	WantNoText(t, metrics, "cudactx_refused_processes 0")
	WantText(t, metrics, "SYS_PTRACE")

	// The reader is started from an open descriptor, since that user may not enter the test's directories.
	asUser := "exec 7<'" + Must(os.Executable())(t) + "'; " + asNobody + "/proc/self/fd/7 -test.run=AsTheCommand -- ps"
	WantText(t, s.run(t, asUser), "You were refused", "as root")
	WantText(t, s.run(t, `unshare --mount --pid --fork sh -c "mount -t proc -o hidepid=2 proc /proc; `+asUser+`"`), "No process", "hidepid", "as root")
}

func (s shell) testNamespaces(t *testing.T) {
	s.needs(t, "unshare --time --mount --pid --fork true")
	check := func(what, script string, since time.Time) {
		t.Helper()
		Eventually(t, what+": a wait", func() bool {
			r := s.reportOf(t, script)
			if len(r.Processes) != 1 || r.Processes[0].Totals == nil {
				t.Fatalf("%s: want one process with totals, got %+v", what, r.Processes)
			}
			p, elapsed := r.Processes[0], time.Since(since).Seconds()
			AtMost(t, what+": the age of the wait", *p.Waiting, elapsed)
			AtMost(t, what+": the time in the driver", p.Totals.InDriver, elapsed)
			return *p.Waiting > 0 && p.Totals.InDriver+p.Totals.Asleep > 0
		})
	}
	const ahead = "unshare --time --fork --monotonic 100000 --boottime 200000 "
	for _, mode := range []string{"keep", "adaptive"} {
		t.Run(mode, func(t *testing.T) {
			began, job := time.Now(), "cudactx run --sync "+mode+" scenario job hangs"
			check("the job's clock is ahead", "cudactx ps --json "+s.start(t, 1, ahead+job)[0], began)
			pid := s.start(t, 1, job)[0]
			check("the reader's clock is ahead", ahead+"cudactx ps --json "+pid, began)
			check("/proc is the outer namespace's", "unshare --pid --fork cudactx ps --json "+pid, began)
		})
	}
	began := time.Now()
	outer := s.start(t, 2, "echo $$; exec unshare --mount --pid --fork --mount-proc cudactx run scenario job hangs")[0]
	check("/proc is a container's", "nsenter --mount --target "+outer+" cudactx ps --json", began)
}

func (s shell) testCgroups(t *testing.T) {
	s.needs(t, "unshare --mount true")
	const pod = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
	pids := s.start(t, 3, "exec 7<&0; for rank in 0 1 2; do SLURM_JOB_ID=1 cudactx run scenario job hangs <&7 & done; wait")
	// In a mount namespace of its own, the reader finds the jobs in a pod with a quota of half a CPU.
	Place(t, []byte(`mount -t tmpfs none /sys/fs/cgroup; mkdir -p /sys/fs/cgroup/kubepods/pod`+pod+`/main
echo 50000 100000 >/sys/fs/cgroup/kubepods/pod`+pod+`/cpu.max; echo 0::/kubepods/pod`+pod+`/main >groups
for pid; do mount --bind groups /proc/$pid/cgroup; done
exec cudactx ps --json --by job "$@"`), s.dir, "in-pod")
	var r report
	Eventually(t, "the whole quota saved", func() bool {
		r = s.reportOf(t, "unshare --mount sh in-pod "+strings.Join(pids, " "))
		AtMost(t, "the cores saved", *r.CoresSaved, 0.5)
		return *r.CoresSaved >= 0.5
	})
	Equal(t, "the job", fmt.Sprintln(len(r.Groups), r.Groups[0].JobID, r.Groups[0].Processes, r.Groups[0].Saved), fmt.Sprintln(1, pod, 3, 50))
}

// It runs in a PID namespace, where it can reach no job but the test's.
func (s shell) testSetAll(t *testing.T) {
	const apart = "unshare --mount --pid --fork --mount-proc "
	s.needs(t, apart+"true")
	Place(t, []byte(`cudactx set --all --sync spin; mkfifo input
start() { rm -f out; mkfifo out; "$@" <>input >out & read pid <out; }
start scenario job rests; start cudactx run --sync yield scenario job rests; start cudactx run scenario chooses
start cudactx run scenario loaders 2; start cudactx run --sync block scenario job rests
cudactx set --all --sync spin; echo status $?
start cudactx run scenario unstarted; cudactx set --all --sync spin | grep -c "no GPU yet.* $pid$"
start cudactx run sh -c 'ulimit -f 1; exec scenario job rests'
cudactx set --all --sync adaptive`), s.dir, "emergency")
	output := s.run(t, apart+"sh emergency")
	WantText(t, output, "has anything to switch", "spin (was adaptive)", "spin (was block) These have used no GPU yet", "status 0 1 ", "could not make its counters", "=> 1")
	Equal(t, "processes named in "+output, strings.Count(output, "(was "), 4)
}

// In the reader's mount namespace one job's memory map is a pipe, whose opening blocks as a stuck process's files do.
func (s shell) testStuck(t *testing.T) {
	s.needs(t, "unshare --mount true")
	stuck, healthy := s.start(t, 1, "cudactx run scenario job rests")[0], s.start(t, 1, "cudactx run scenario job rests")[0]
	output := s.run(t, "mkfifo silent; unshare --mount sh -c 'mount --bind silent /proc/"+stuck+"/maps && exec timeout 30 cudactx set --sync spin "+stuck+" "+healthy+"'")
	WantText(t, output, "process "+healthy+": spin (was adaptive)", "process "+stuck+": /proc gives no answer", "=> 1")
}
