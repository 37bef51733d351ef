//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// These tests are of how the shim finds and joins a driver. testdata/join/steps.c explains the steps.

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// What the step "join" prints, and the flag under which the driver calls the pause.
const noDriver, joined, joinedLate, notJoined, yieldFlag = "0", "1", "2", "3", "2"

func buildSteps(t *testing.T, args ...string) string {
	t.Helper()
	return shimtest.Build(t, "steps", append(append([]string{"-rdynamic", "join/steps.c", "-Wl,--no-as-needed"}, args...), "-ldl")...)
}

func buildLibrary(t *testing.T, args ...string) string {
	t.Helper()
	return shimtest.Build(t, "library.so", append([]string{"-shared", "-fPIC", "-Wl,--no-as-needed"}, args...)...)
}

// wantLines runs steps, and checks all that the program prints.
func (r run) wantLines(t *testing.T, steps string, want ...string) {
	t.Helper()
	Equal(t, steps, r.output(t, steps), strings.Join(append(want, ""), "\n"))
}

// withVariables returns the run with more in its environment.
func (r run) withVariables(variables ...string) run {
	r.environ = variables
	return r
}

func (r run) of(program string) run {
	r.program = program
	return r
}

func TestJoining(t *testing.T) {
	first, second := shimtest.BuildDriver(t), shimtest.BuildDriver(t)
	preloaded := run{program: buildSteps(t), driver: first, dir: testDir(t)}
	bare := preloaded.withVariables("LD_PRELOAD=")
	join := " join:" + preloaded.dir.Shim()
	bound := buildLibrary(t, "join/bound.c", first)

	t.Run("by any route", func(t *testing.T) {
		preloaded.wantLines(t, "shims open:libcuda.so.1 symbol start", "0", "shim", yieldFlag)
		preloaded.wantLines(t, "open:"+second+" symbol start", "shim", yieldFlag)
		preloaded.wantLines(t, "deep:"+bound+" bound", "shim", "shim", "shim")
		for _, linked := range []string{"-Wl,-z,now", "-Wl,-z,lazy", "-fno-plt", "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"} {
			r := preloaded.of(buildSteps(t, linked, "-Wl,-rpath,"+filepath.Dir(second), "-fPIE", "-pie", "join/bound.c", second))
			r.withVariables("LD_LIBRARY_PATH=").wantLines(t, "bound start", "shim", "shim", "shim", yieldFlag)
		}
	})
	t.Run("in a running process", func(t *testing.T) {
		bare.wantLines(t, "open:"+bound+" bound"+join+" bound symbol", first, first, first, joined, "shim", "shim", "shim", "shim")
		bare.wantLines(t, join+" open:"+bound+" bound", noDriver, "shim", "shim", "shim")
		bare.wantLines(t, "open:"+first+" start"+join+" start", "0", joinedLate, yieldFlag)
	})
	t.Run("while another thread loads a library", func(t *testing.T) {
		bare.wantLines(t, "open:"+first+" race:"+buildLibrary(t, "-Wl,-z,now,-z,relro", "join/slow.c", first)+join, joined)
	})
	t.Run("behind another library's hook", func(t *testing.T) {
		hook := buildLibrary(t, "join/hook.c")
		preloaded.withVariables("LD_PRELOAD="+hook+":"+preloaded.dir.Preload()).wantLines(t, "open:"+bound+" bound symbol", hook, hook, hook, "shim")
	})
	t.Run("it keeps no driver", func(t *testing.T) {
		for _, next := range []string{first, second} {
			preloaded.wantLines(t, "open:"+first+" start close open:"+next+" symbol start shims", yieldFlag, "shim", yieldFlag, "1")
		}
		bare.wantLines(t, "open:"+first+join+" close"+join, joined, noDriver)
		reporting := preloaded
		reporting.settings.Report = true
		reporting.wantLines(t, "open:"+first+" close")
	})
	t.Run("a second live driver is left alone", func(t *testing.T) {
		preloaded.wantLines(t, "open:"+first+" open:"+second+" symbol start close symbol start", second, "0", "shim", yieldFlag)
	})
	t.Run("a library that only has the driver's name is left alone", func(t *testing.T) {
		standIn := buildLibrary(t, "-Wl,-soname,libcuda.so.1", "join/hook.c", shimtest.BuildInnerDriver(t))
		preloaded.wantLines(t, "open:"+standIn+" symbol"+join, standIn, notJoined)
	})
	t.Run("two copies give one shim", func(t *testing.T) {
		other := testDir(t)
		preloaded.withVariables("LD_PRELOAD="+other.Preload()+":"+preloaded.dir.Preload()).wantLines(t, "open:"+first+" shims start", "1", yieldFlag)
		preloaded.wantLines(t, "join:"+other.Shim()+" open:"+first+" shims start", noDriver, "1", yieldFlag)
	})
	t.Run("the C library keeps its environment", func(t *testing.T) {
		early := buildLibrary(t, "-nodefaultlibs", "-xc", os.DevNull) // it needs no C library, and so starts before that
		preloaded.of(buildSteps(t, first, "-lc", early)).withVariables("KEPT=yes").wantLines(t, "env:KEPT symbol", "yes", "shim")
	})
	t.Run("symbols in the executable segment", func(t *testing.T) {
		// Without an _init, nothing shows where the code begins, so the pages must stay executable.
		mixed := shimtest.BuildDriver(t, "-Wl,-z,noseparate-code", "-nostartfiles")
		bare.wantLines(t, "open:"+mixed+join+" symbol start", joined, "shim", yieldFlag)
		if preloaded.output(t, "deny") != "" {
			t.Skip("this kernel cannot forbid writable and executable memory")
		}
		preloaded.wantLines(t, "deny open:"+shimtest.BuildDriver(t, "-Wl,-z,noseparate-code", "join/tables.c")+" symbol start", "shim", yieldFlag)
		bare.wantLines(t, "deny open:"+mixed+join+" symbol start", notJoined, mixed, "0")
	})
	t.Run("the shim is missing", func(t *testing.T) {
		r := preloaded.of(buildSteps(t, first))
		r.dir = testDir(t)
		Check(t, os.Remove(r.dir.Shim()))
		r.wantLines(t, "dlerror symbol start", "none", first, "0")
	})
	t.Run("the path has been expanded", func(t *testing.T) {
		for _, rest := range []string{"", "LATFORM"} { // by a second shell, and by make
			path := strings.Replace(preloaded.dir.Preload(), "$PLATFORM", rest, 1)
			preloaded.withVariables("LD_PRELOAD="+path).wantLines(t, "open:"+first+" symbol", "shim")
			dir, _ := shim.DirOfPreload(path)
			Equal(t, "its directory", dir, preloaded.dir)
		}
	})
}

// A setuid program ignores LD_PRELOAD, but not /etc/ld.so.preload. To link against the first stage comes to the same.
func TestAProgramThatGainsRightsGetsNoShim(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to give a program another group")
	}
	driver, dir := shimtest.BuildDriver(t), testDir(t)
	r := run{program: buildSteps(t, filepath.Join(string(dir), "for-", shim.PreloadName), "-Wl,-rpath,"+filepath.Dir(driver), driver), dir: dir}
	r.environ = []string{"LD_PRELOAD="}
	r.wantLines(t, "shims", "1")
	const nogroup = 65534
	Check(t, os.Chown(r.program, 0, nogroup))
	Check(t, os.Chmod(r.program, 0o755|os.ModeSetgid))
	if r.withVariables("TMPDIR=/tmp").output(t, "env:TMPDIR") != "unset\n" {
		t.Skip("programs gain no rights here")
	}
	r.wantLines(t, "shims symbol", "0", driver)
}
