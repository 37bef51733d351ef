//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// The first stage runs in every process, so these tests are of programs that never use CUDA.
// .ci/shim runs them with other C libraries, architectures and sanitizers too.

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// outcome returns all that a program prints, and its exit code.
func outcome(t testing.TB, preload string, words ...string) string {
	cmd := shimtest.Command(t, words...)
	cmd.Env = shimtest.ForProgram(append(os.Environ(), "BYSTANDER=kept", "LD_PRELOAD="+preload))
	output, _ := cmd.CombinedOutput()
	return fmt.Sprintf("%sexit %d", output, cmd.ProcessState.ExitCode())
}

func TestTheFirstStageHarmsNoProgram(t *testing.T) {
	dir := testDir(t)
	bystander := func(t *testing.T, args ...string) string {
		return shimtest.Build(t, "bystander", append([]string{"join/bystander.c", "-Wl,--no-as-needed"}, args...)...)
	}
	for name, build := range map[string]func(t *testing.T) []string{
		"plain":  func(t *testing.T) []string { return []string{bystander(t, "-ldl")} },
		"static": func(t *testing.T) []string { return []string{bystander(t, "-static", "-DSTATIC")} },
		"no libc": func(t *testing.T) []string {
			return []string{shimtest.Build(t, "no_libc", "-nostdlib", "-fPIE", "-pie", "join/no_libc.c")}
		},
		"own list of libraries": func(t *testing.T) []string { return []string{bystander(t, "-rdynamic", "join/own_list.c", "-ldl")} },
		"gaps between segments": func(t *testing.T) []string {
			return []string{bystander(t, "-fPIE", "-pie", "-Wl,-z,separate-code,-z,max-page-size=0x200000,-soname,program", "-ldl")}
		},
		"no libdl": func(t *testing.T) []string { return []string{bystander(t, "-DSTATIC")} },
		"large thread-locals": func(t *testing.T) []string {
			return []string{bystander(t, buildLibrary(t, "join/thread_locals.c"), "-ldl")}
		},
		"threads that load libraries": func(t *testing.T) []string {
			words := []string{bystander(t, "-ldl")}
			for range 4 {
				words = append(words, buildLibrary(t, "join/hook.c"))
			}
			return words
		},
	} {
		t.Run(name, func(t *testing.T) {
			words := build(t)
			alone := outcome(t, "", words...)
			WantText(t, alone, "exit 7")
			Equal(t, "the outcome", outcome(t, dir.Preload(), words...), alone)
			// musl passes over a path with $PLATFORM in it, so it meets the first stage only once that has been expanded.
			if expanded := os.Expand(dir.Preload(), func(string) string { return "" }); os.Getenv("CUDACTX_TEST_FOREIGN") == "" {
				Equal(t, "the outcome with the path expanded", outcome(t, expanded, words...), alone)
			}
		})
	}
}

// BenchmarkStart gives how much later a program ends with the first stage, from the medians of starts in turns.
func BenchmarkStart(b *testing.B) {
	preloads, program := []string{"", testDir(b).Preload()}, shimtest.Build(b, "bystander", "join/bystander.c", "-ldl")
	var times [2][]time.Duration
	for b.Loop() {
		for i, preload := range preloads {
			began := time.Now()
			outcome(b, preload, program)
			times[i] = append(times[i], time.Since(began))
		}
	}
	median := func(list []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(list))[len(list)/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op") // which would be a pair of starts
	b.ReportMetric(median(times[0]), "alone-µs")
	b.ReportMetric(median(times[1])-median(times[0]), "added-µs")
}
