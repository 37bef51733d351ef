package bench

// These benchmarks run unmodified programs in separate processes, taking turns.

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/bench/kernel"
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

// inTurns prints a row for each setup, measured in an order that favours none.
func inTurns(name string, turns int, measure func(Setup) work) {
	var total [len(Setups)]work
	for turn := range turns {
		for _, setup := range SetupsInOrder(turn) {
			total[setup].add(measure(setup))
		}
	}
	untouched := total[Untouched].Steps / total[Untouched].Seconds
	fmt.Printf("| %s | %.1f/s", name, untouched)
	for _, w := range total {
		fmt.Printf(" | %.1f%%, %.1f%%", 100*w.Steps/w.Seconds/untouched, 100*w.CPU/w.Seconds)
	}
	fmt.Println(" |")
}

func command(b *testing.B, setup Setup, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), words[0], words[1:]...)
	cmd.Env = Must(setup.Environ(GPU(b).Path(), os.Environ()))(b)
	return cmd
}

func BenchmarkPyTorch(b *testing.B) {
	var requests [len(Setups)]io.WriteCloser
	var answers [len(Setups)]*json.Decoder
	for _, setup := range Setups {
		cmd := command(b, setup, "python3", "testdata/torch_loops.py")
		cmd.Stderr, cmd.Env = os.Stderr, append(cmd.Env, "PYTHONHASHSEED=0")
		requests[setup], answers[setup] = Must(cmd.StdinPipe())(b), json.NewDecoder(Must(cmd.StdoutPipe())(b))
		Check(b, cmd.Start())
		defer func() { Check(b, requests[setup].Close()); Check(b, cmd.Wait()) }()
	}
	ask := func(setup Setup, loop string, length time.Duration) {
		fmt.Fprintln(requests[setup], loop, length.Seconds())
	}
	answer := func(b *testing.B, setup Setup) (w work) {
		Check(b, answers[setup].Decode(&w))
		return w
	}
	for _, loop := range []string{"synchronize", "item", "cpu", "event", "sizes", "graph", "noWait", "training", "tiny", "threads"} {
		b.Run(loop, func(b *testing.B) {
			for _, setup := range Setups {
				ask(setup, loop, 0)
			}
			digest := answer(b, Untouched).Digest
			Equal(b, "results under the flag", answer(b, FlagAlone).Digest, digest)
			Equal(b, "results under the shim", answer(b, UnderShim).Digest, digest)
			measure := func(setup Setup, length time.Duration) work {
				ask(setup, loop, length)
				return answer(b, setup)
			}
			length, turns := 400*ms, 3
			switch loop {
			case "noWait", "training": // long enough to fill the queue
				length, turns = 2500*ms, 1
			case "tiny": // the host's speed wanders
				length, turns = 40*ms, 30
			}
			measure(UnderShim, 200*ms)
			inTurns(loop, turns, func(setup Setup) work { return measure(setup, length) })
		})
	}
}

// BenchmarkLlama takes a command line for llama-bench from CUDACTX_TEST_LLAMA, with a
// model and one test. It leaves out the start, and the first and last repetition.
func BenchmarkLlama(b *testing.B) {
	words := strings.Fields(os.Getenv("CUDACTX_TEST_LLAMA"))
	if len(words) == 0 {
		b.Skip("needs CUDACTX_TEST_LLAMA")
	}
	inTurns("llama.cpp", 2, func(setup Setup) work {
		cmd := command(b, setup, append(words, "--progress")...)
		progress := bufio.NewScanner(Must(cmd.StderrPipe())(b))
		Check(b, cmd.Start())
		var starts []work
		for began := time.Now(); progress.Scan(); {
			if strings.Contains(progress.Text(), ": generation run ") {
				var cpu unix.Timespec
				Check(b, unix.ClockGettime(int32(^cmd.Process.Pid<<3|2), &cpu)) // what clock_getcpuclockid gives
				starts = append(starts, work{Seconds: time.Since(began).Seconds(), CPU: time.Duration(cpu.Nano()).Seconds()})
			}
		}
		Check(b, cmd.Wait())
		Equal(b, "there are three repetitions or more", len(starts) >= 3, true)
		first, last := starts[1], starts[len(starts)-1]
		return work{Steps: float64(len(starts) - 2), Seconds: last.Seconds - first.Seconds, CPU: last.CPU - first.CPU}
	})
}

// BenchmarkLaunch times launches through the shim and round it, in one process.
func BenchmarkLaunch(b *testing.B) {
	const batch, rounds = 512, 400
	r := gpuRig(b)
	environ := Must(UnderShim.Environ(r.driver.Path(), []string{"CUDACTX_LIBRARY=named"}))(b)
	standIn := Must(cuda.LoadLibrary(strings.TrimPrefix(environ[0], "CUDACTX_LIBRARY=")))(b)
	var times [2][]time.Duration
	Check(b, r.gpu.Do(func() error {
		var queues [2]*kernel.Queue
		for i, driver := range []*cuda.Driver{r.driver, standIn} {
			queues[i] = Must(kernel.Load(driver))(b).On(0)
		}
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
