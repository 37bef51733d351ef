//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// sameUnderTheShim runs a program without the shim and with it, and compares their
// standard output. It returns the standard error of the second.
func sameUnderTheShim(t *testing.T, words ...string) string {
	GPU(t)
	settings := shim.Settings{Modes: &shim.Modes{Fallback: flags.Adaptive}, Report: true}
	var stdout, stderr [2]strings.Builder
	for i, environ := range [][]string{os.Environ(), append(os.Environ(), shimtest.Variables(t, settings)...)} {
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = environ, &stdout[i], &stderr[i]
		cmd.Env = append(cmd.Env, "TORCHINDUCTOR_CACHE_DIR="+t.TempDir(), "TRITON_CACHE_DIR="+t.TempDir())
		if err := cmd.Run(); err != nil || stdout[i].Len() == 0 {
			t.Errorf("run %d: %v\n%s%s", i+1, err, &stdout[i], &stderr[i])
		}
	}
	Equal(t, "output", stdout[1].String(), stdout[0].String())
	WantNoText(t, stdout[0].String(), "deadlock", "stalled") // or it is stuck even without the shim
	t.Log(stdout[1].String(), stderr[0].String(), stderr[1].String())
	return stderr[1].String()
}

func TestPythonProgramsOnTheGPU(t *testing.T) {
	GPU(t)
	if os.Getenv("CUDACTX_TEST_GPU") == "" {
		t.Skip("needs CUDACTX_TEST_GPU, and PyTorch, CuPy and JAX")
	}
	for _, name := range []string{"compiled", "loaders", "visible_devices", "capture", "nccl", "profiler", "cupy", "jax", "fault"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			WantText(t, sameUnderTheShim(t, "python3", "testdata/programs.py", name), "cudactx: process ")
		})
	}
}

// buildCUDA compiles a program in testdata.
func buildCUDA(t *testing.T, args ...string) string {
	GPU(t)
	if _, err := exec.LookPath("nvcc"); err != nil {
		t.Skip(err)
	}
	program := filepath.Join(t.TempDir(), "program")
	if output, err := exec.CommandContext(t.Context(), "nvcc", append(args, "-arch=native", "-o", program)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func TestAStaticProgramOnTheGPU(t *testing.T) {
	stderr := sameUnderTheShim(t, buildCUDA(t, "--default-stream=per-thread", "testdata/program.cu"))
	WantText(t, stderr, "stream slept", "event slept", "device slept", "copy slept", "free slept", "full queue ")
	Equal(t, "lives in which the flag read as block", strings.Count(stderr, "scheduling flag 4"), 3)
	WantNoText(t, stderr, "spun")
}

// TestOrderingOnTheGPU runs programs that would notice a call that is late, or one that they did not make.
func TestOrderingOnTheGPU(t *testing.T) {
	program := buildCUDA(t, "testdata/ordering.cu", "-lcuda")
	for name := range strings.FieldsSeq(string(Must(exec.CommandContext(t.Context(), program).Output())(t))) {
		t.Run(name, func(t *testing.T) {
			stderr := sameUnderTheShim(t, program, name)
			if strings.HasSuffix(name, "_context") {
				WantText(t, stderr, "slept with the flag 4")
			}
		})
	}
}
