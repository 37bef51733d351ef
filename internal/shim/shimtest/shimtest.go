// Package shimtest builds the C driver and programs in ../testdata, for tests of
// what runs under the shim.
//
// CC may hold a compiler with its flags, and CUDACTX_TEST_SHIM_EXEC an emulator for what it builds.
package shimtest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// UUIDs are the UUIDs of the driver's two devices.
var UUIDs = [...]string{"GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0", "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"}

// Source returns the path of a file of package shim.
func Source(t testing.TB, name string) string {
	for dir := Must(os.Getwd())(t); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "internal/shim", name)
		}
	}
	t.Skip("needs the source of the module")
	return ""
}

// built maps a command line to the bytes that it built, since compiling takes most of these tests' time.
var built sync.Map

// Build runs the C compiler in testdata, and returns the path of what it built, in a directory of its own.
func Build(t testing.TB, name string, args ...string) string {
	t.Helper()
	if !shim.Supported {
		t.Skip(shim.ErrUnsupported)
	}
	compiler := strings.Fields(cmp.Or(os.Getenv("CC"), "gcc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		t.Skipf("needs a C compiler: %v", err)
	}
	output := filepath.Join(Must(filepath.EvalSymlinks(t.TempDir()))(t), name)
	key := strings.Join(slices.Concat(compiler, []string{name}, args), "\x00")
	if content, found := built.Load(key); found {
		return Place(t, content.([]byte), output)
	}
	cmd := exec.CommandContext(t.Context(), compiler[0], slices.Concat(compiler[1:], []string{"-D_GNU_SOURCE", "-pthread", "-o", output}, args)...)
	cmd.Dir = Source(t, "testdata")
	if text, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if !slices.ContainsFunc(args, filepath.IsAbs) { // a file that a test has made may change
		built.Store(key, Must(os.ReadFile(output))(t))
	}
	return output
}

// driverObject compiles the driver with those of the arguments that are not for the linker alone.
// Drivers that differ only in how they are linked thus share one compilation.
func driverObject(t testing.TB, args ...string) string {
	t.Helper()
	forCompiler := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return !strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "-Wl,") || arg == "-nostartfiles"
	})
	return Build(t, "mock.o", append(forCompiler, "-c", "-fPIC", "mock.c")...)
}

// BuildDriver builds the driver, in a directory of its own.
func BuildDriver(t testing.TB, args ...string) string {
	t.Helper()
	return Build(t, "libcuda.so.1", append(args, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic", driverObject(t, args...))...)
}

// BuildInnerDriver builds the driver under another name, for a library with the driver's name to depend on.
func BuildInnerDriver(t testing.TB) string {
	t.Helper()
	return Build(t, "inner.so", "-shared", "-Wl,-Bsymbolic", driverObject(t))
}

// BuildForwarder builds a library that has the driver's name, and only forwards to the driver.
func BuildForwarder(t testing.TB) string {
	t.Helper()
	return Build(t, "libcuda.so.1", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,--no-as-needed", "forwarder.c", BuildInnerDriver(t), "-ldl")
}

// BuildProgram builds the program that runs the scenarios in the given files.
func BuildProgram(t testing.TB, args ...string) string {
	t.Helper()
	return Build(t, "program", slices.Concat([]string{"-rdynamic", "program.c", "route.c", "fake_libc.c"}, args, []string{"-ldl"})...)
}

// WriteFiles writes the shim's files into a new directory.
func WriteFiles(t testing.TB, files []shim.File) shim.Dir {
	t.Helper()
	dir := Must(os.MkdirTemp("", "shim"))(t) // a test's own directory is named after it, and may have a colon
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	Check(t, os.Chmod(dir, 0o755))
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(t, os.WriteFile(path, file.Content, 0o644))
	}
	return shim.Dir(dir)
}

// Variables returns the environment variables that preload the shim with the given settings.
func Variables(t testing.TB, settings shim.Settings) []string {
	t.Helper()
	return []string{"LD_PRELOAD=" + WriteFiles(t, shim.Files()).Preload(), shim.SettingsVariable + "=" + settings.String()}
}

// ForProgram returns an environment for a [Command]. Under qemu-user, it moves LD_PRELOAD to where only
// the emulated program sees it.
func ForProgram(environ []string) []string {
	if !strings.HasPrefix(os.Getenv("CUDACTX_TEST_SHIM_EXEC"), "qemu-") {
		return environ
	}
	environ = slices.Clone(environ)
	for i, variable := range environ {
		if strings.HasPrefix(variable, "LD_PRELOAD=") {
			environ[i] = "QEMU_SET_ENV=" + variable
		}
	}
	return environ
}

// Command returns a command that runs what Build has built.
func Command(t testing.TB, words ...string) *exec.Cmd {
	words = append(strings.Fields(os.Getenv("CUDACTX_TEST_SHIM_EXEC")), words...)
	return exec.CommandContext(t.Context(), words[0], words[1:]...)
}
