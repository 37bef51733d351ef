//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package intercept_test

// These tests run in child processes, each of which hosts a C library beside a manager, on the test driver.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// What the hosted library reports of a wait, and the driver's flags.
const auto, spin, yield, block, blockInTheShim = 0, 1, 2, 4, 104

// host starts the children of one test, and builds their libraries once.
type host struct {
	t                        *testing.T
	driver, hosted, fakeLibc string
}

// child runs body in a process that can find the driver. environ, which may be nil, adds variables.
// An LD_PRELOAD among them comes after the libc that makes up the time.
func (h *host) child(name string, environ func() []string, body func(*testing.T)) {
	h.t.Run(name, func(t *testing.T) {
		InChild(t, func(cmd *exec.Cmd) {
			if h.driver == "" {
				h.driver = shimtest.BuildDriver(h.t)
				h.hosted = shimtest.Build(h.t, "hosted.so", "-shared", "-fPIC", "-Wl,-z,now", "hosted.c", h.driver)
				h.fakeLibc = shimtest.Build(h.t, "fake_libc.so", "-shared", "-fPIC", "fake_libc.c", "-ldl")
			}
			empty := t.TempDir()
			cmd.Env = append(cmd.Env, "CUDACTX_SYNC=", "HOSTED="+h.hosted, "LD_PRELOAD="+h.fakeLibc, "TMPDIR="+empty, "XDG_CACHE_HOME="+empty,
				"LD_LIBRARY_PATH="+filepath.Dir(h.driver))
			if environ == nil {
				return
			}
			for _, variable := range environ() {
				cmd.Env = append(cmd.Env, strings.Replace(variable, "LD_PRELOAD=", "LD_PRELOAD="+h.fakeLibc+":", 1))
			}
		}, func() { body(t) })
	})
}

func variables(list ...string) func() []string { return func() []string { return list } }

// callHosted loads the hosted library, which links against the driver, and calls one of its functions.
func callHosted(t *testing.T, name string, args ...uintptr) int32 {
	t.Helper()
	library := Must(purego.Dlopen(os.Getenv("HOSTED"), purego.RTLD_NOW))(t)
	result, _, _ := purego.SyscallN(Must(purego.Dlsym(library, name))(t), args...)
	return int32(result)
}

// wantWaits checks how the hosted library waits on each device, in contexts of its own.
func wantWaits(t *testing.T, when string, want ...int32) {
	t.Helper()
	Equal(t, when, fmt.Sprint([]int32{callHosted(t, "wait_once", 0), callHosted(t, "wait_once", 1)}), fmt.Sprint(want))
}

func open(t *testing.T, options ...cudactx.Option) *cudactx.Manager {
	t.Helper()
	manager := Must(cudactx.Open(t.Context(), options...))(t)
	t.Cleanup(func() { Check(t, manager.Close()) })
	return manager
}

func shimOf(t *testing.T, manager *cudactx.Manager) cudactx.ShimStatus {
	t.Helper()
	return Must(manager.Status())(t)[0].Shim
}

// loadedShims counts the files of that name which this process has mapped.
func loadedShims(t *testing.T) int {
	t.Helper()
	inodes := map[string]bool{}
	for line := range strings.Lines(string(Must(os.ReadFile("/proc/self/maps"))(t))) {
		if strings.Contains(line, shim.ShimName) {
			inodes[strings.Fields(line)[4]] = true
		}
	}
	return len(inodes)
}
