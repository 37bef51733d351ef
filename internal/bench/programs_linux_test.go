package bench

// These benchmarks run unmodified programs in separate processes, taking turns.

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// work is what a program got done.
type work struct {
	Steps, Seconds, CPU float64
	Digest              string
}

func (w *work) add(more work) {
	w.Steps, w.Seconds, w.CPU = w.Steps+more.Steps, w.Seconds+more.Seconds, w.CPU+more.CPU
}

// column is one way to run the programs. The untouched program runs twice, to show the noise.
type column int

const (
	untouched column = iota
	untouchedAgain
	flagAlone
	underBlock
	underDefault
	sleepingQueries
	underEarlier
	columns
)

var usualColumns = []column{untouched, untouchedAgain, flagAlone, underBlock, underDefault}

// earlierCommand is the path of another release's cudactx, or "". Its "run" gets a last column.
var earlierCommand = os.Getenv("CUDACTX_TEST_EARLIER")

func withEarlier(shown []column) []column {
	if earlierCommand == "" {
		return shown
	}
	return append(slices.Clone(shown), underEarlier)
}

// command returns one that runs a program in the column's way.
func (c column) command(ctx context.Context, b *testing.B, words []string) *exec.Cmd {
	if c == underEarlier {
		words = append([]string{earlierCommand, "run", "--strict", "--"}, words...)
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = os.Environ()
	settings, hasShim := map[column]shim.Settings{
		flagAlone:       {Modes: &shim.Modes{Fallback: flags.Adaptive}, FlagOnly: true},
		underBlock:      {Modes: &shim.Modes{Fallback: flags.Block}},
		underDefault:    {},
		sleepingQueries: {Queries: counters.QueriesSleep},
	}[c]
	if hasShim {
		cmd.Env = shim.Environment(cmd.Env).WithShim(Must(launch.FindShim())(b), settings)
	}
	return cmd
}

// inTurns prints a row with each column's speed and CPU, measured in an order that favours none.
func inTurns(name string, shown []column, turns int, measure func(column) work) {
	var total [columns]work
	for turn := range turns {
		for i := range shown {
			c := shown[(turn+i)%len(shown)]
			total[c].add(measure(c))
		}
	}
	speed := total[untouched].Steps / total[untouched].Seconds
	fmt.Printf("| %s | %.1f/s", name, speed)
	for _, c := range shown {
		w := total[c]
		fmt.Printf(" | %.1f%%, %.1f%%", 100*w.Steps/w.Seconds/speed, 100*w.CPU/w.Seconds)
	}
	fmt.Println(" |")
}

// shareCore puts a process's first thread on one core with some busy processes, until stop is called.
// The first column keeps that core to itself, as what the others are compared with.
func shareCore(b *testing.B, c column, pid, busy int) (stop func()) {
	if busy == 0 {
		return func() {}
	}
	var all, one unix.CPUSet
	Check(b, unix.SchedGetaffinity(0, &all))
	for cpu := 0; one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	Check(b, unix.SchedSetaffinity(pid, &one))
	var neighbours []*exec.Cmd
	for c != untouched && len(neighbours) < busy {
		cmd := exec.CommandContext(b.Context(), "sh", "-c", "while :; do :; done")
		Check(b, cmd.Start())
		Check(b, unix.SchedSetaffinity(cmd.Process.Pid, &one))
		neighbours = append(neighbours, cmd)
	}
	return func() {
		for _, cmd := range neighbours {
			Check(b, cmd.Process.Kill())
			_ = cmd.Wait() // it says that it was killed
		}
		_ = unix.SchedSetaffinity(pid, &all) // the process may have ended
	}
}

// loop is a row: so many turns of so many steps, on a core that is shared with so many busy processes.
type loop struct {
	name               string
	steps, turns, busy int
}

// looper is a running program that takes requests for loops.
type looper struct {
	pid      int
	requests io.Writer
	answers  *json.Decoder
}

// startLooper returns one that runs until the benchmark ends.
func startLooper(b *testing.B, c column, words ...string) looper {
	cmd := c.command(context.WithoutCancel(b.Context()), b, words)
	cmd.Stderr, cmd.Env = os.Stderr, append(cmd.Env, "PYTHONHASHSEED=0")
	requests, answers := Must(cmd.StdinPipe())(b), json.NewDecoder(Must(cmd.StdoutPipe())(b))
	Check(b, cmd.Start())
	b.Cleanup(func() { Check(b, requests.Close()); Check(b, cmd.Wait()) })
	return looper{cmd.Process.Pid, requests, answers}
}

func (l looper) ask(name string, steps int) { fmt.Fprintln(l.requests, name, steps) }

func (l looper) answer(b *testing.B) (w work) {
	Check(b, l.answers.Decode(&w))
	return w
}

// measureLoops starts a program once for each column, and asks it for each loop in turn.
func measureLoops(b *testing.B, shown []column, loops []loop, words ...string) {
	shown = withEarlier(shown)
	var programs [columns]looper
	for _, c := range shown {
		programs[c] = startLooper(b, c, words...)
	}
	for _, l := range loops {
		name := l.name
		if l.busy > 0 {
			name += fmt.Sprintf(",shared%d", l.busy)
		}
		b.Run(name, func(b *testing.B) {
			for _, c := range shown {
				programs[c].ask(l.name, 0)
			}
			digest := programs[untouched].answer(b).Digest
			for _, c := range shown[1:] {
				Equal(b, "results", programs[c].answer(b).Digest, digest)
			}
			measure := func(c column, steps int) work {
				programs[c].ask(l.name, steps)
				return programs[c].answer(b)
			}
			for _, c := range shown {
				measure(c, min(l.steps, 40)) // a warm-up that has the GPU to itself
			}
			inTurns(name, shown, l.turns, func(c column) work {
				defer shareCore(b, c, programs[c].pid, l.busy)()
				return measure(c, l.steps)
			})
		})
	}
}

// BenchmarkPython has turns of about a quarter of a second. They are longer where a queue must
// fill, and shorter where the host is the slower side, since its speed wanders.
func BenchmarkPython(b *testing.B) {
	measureLoops(b, usualColumns, []loop{
		{"synchronize", 700, 5, 0}, {"item", 90, 3, 0}, {"cpu", 90, 3, 0}, {"event", 90, 3, 0}, {"sizes", 180, 3, 0}, {"graph", 200, 5, 0},
		{"noWait", 7000, 1, 0}, {"training", 30, 1, 0}, {"loggedTraining", 8, 3, 0}, {"tiny", 8000, 20, 0}, {"threads", 100, 3, 0},
		{"queueThenTiny", 8, 6, 0}, {"eigh", 25, 5, 0}, {"bert", 25, 5, 0}, {"generate", 1, 25, 0},
		{"tuneGPT2", 4, 10, 0}, {"tuneBERT", 4, 10, 0}, {"smallImages", 15, 10, 0},
		{"synchronize", 700, 1, 1}, {"graph", 200, 1, 1}, {"graph", 200, 1, 3},
	}, "python3", "testdata/loops.py")
}

// buildLoops compiles a program in testdata.
func buildLoops(b *testing.B, name string, more ...string) string {
	program := filepath.Join(b.TempDir(), "loops")
	args := append([]string{"-O2", "-arch=native", "-o", program, "testdata/" + name}, more...)
	if output, err := exec.CommandContext(b.Context(), "nvcc", args...).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return program
}

func BenchmarkTightLoops(b *testing.B) {
	measureLoops(b, usualColumns, []loop{
		{"unseen/0", 800, 5, 0}, {"copies/1", 5000, 10, 0}, {"copies/4", 2000, 10, 0}, {"copies/16", 500, 10, 0},
		{"kernels/330", 1000, 1, 1}, {"kernels/1700", 250, 1, 1}, {"kernels/20000", 25, 1, 1},
	}, buildLoops(b, "loops.cu"))
}

// BenchmarkLlama takes a command line for llama-bench from CUDACTX_TEST_LLAMA, with a
// model and one test. It leaves out the start, and the first and last repetition.
func BenchmarkLlama(b *testing.B) {
	words := strings.Fields(os.Getenv("CUDACTX_TEST_LLAMA"))
	if len(words) == 0 {
		b.Skip("needs CUDACTX_TEST_LLAMA")
	}
	for _, l := range []loop{{name: "alone", turns: 2}, {name: "shared1", turns: 1, busy: 1}} {
		b.Run(l.name, func(b *testing.B) {
			inTurns("llama.cpp, "+l.name, withEarlier(usualColumns), l.turns, func(c column) work { return decode(b, c, words, l.busy) })
		})
	}
}

func decode(b *testing.B, c column, words []string, busy int) work {
	cmd := c.command(b.Context(), b, slices.Concat(words, []string{"--progress"}))
	progress := bufio.NewScanner(Must(cmd.StderrPipe())(b))
	Check(b, cmd.Start())
	var starts []work
	for began := time.Now(); progress.Scan(); {
		if !strings.Contains(progress.Text(), ": generation run ") {
			continue
		}
		if len(starts) == 0 {
			defer shareCore(b, c, cmd.Process.Pid, busy)()
		}
		var cpu unix.Timespec
		Check(b, unix.ClockGettime(int32(^cmd.Process.Pid<<3|2), &cpu)) // what clock_getcpuclockid gives
		starts = append(starts, work{Seconds: time.Since(began).Seconds(), CPU: time.Duration(cpu.Nano()).Seconds()})
	}
	Check(b, cmd.Wait())
	AtLeast(b, "repetitions", len(starts), 3)
	first, last := starts[1], starts[len(starts)-1]
	return work{Steps: float64(len(starts) - 2), Seconds: last.Seconds - first.Seconds, CPU: last.CPU - first.CPU}
}

// BenchmarkLaunch times launches through the shim and round it, in one process.
func BenchmarkLaunch(b *testing.B) {
	const batch, rounds = 512, 400
	r := gpuRig(b)
	var times [2][]time.Duration
	Check(b, r.gpu.Do(func() error {
		var queues [2]*kernel.Queue
		queues[0] = Must(kernel.Load(r.driver))(b).On(0) // this keeps the driver's own address
		Check(b, intercept.Install())
		queues[1] = Must(kernel.Load(r.driver))(b).On(0)
		for round := range 2 * rounds {
			began := time.Now()
			for range batch {
				Check(b, queues[round%2].Busy(0))
			}
			times[round%2] = append(times[round%2], time.Since(began)/batch)
			Check(b, r.driver.StreamSynchronize(0))
		}
		return nil
	}))
	slices.Sort(times[0])
	slices.Sort(times[1])
	fmt.Printf("a launch: %v plain, %v through the shim\n", times[0][rounds/2], times[1][rounds/2])
}
