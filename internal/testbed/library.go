package testbed

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
)

//go:embed testdata/driver.c
var driverSource []byte

// Variant is a build of testdata/driver.c.
type Variant string

// The variants; the C file describes them.
const (
	Good       Variant = "GOOD"
	Old        Variant = "OLD"
	Incomplete Variant = "INCOMPLETE"
	Stub       Variant = "STUB"
)

// Compile builds a variant for goos, into a file named after the variant.
func Compile(ctx context.Context, compiler, goos, dir string, variant Variant) error {
	args := []string{"-shared", "-D" + string(variant), "-o", filepath.Join(dir, string(variant)+".bin"), "-xc", "-"}
	if goos == "windows" {
		args = append(args, "-static")
	} else {
		args = append(args, "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic")
	}
	cmd := exec.CommandContext(ctx, compiler, args...)
	cmd.Stdin = bytes.NewReader(driverSource)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", compiler, err, output)
	}
	return nil
}

// Compiler returns the C compiler, or skips the test.
func Compiler(t testing.TB) string {
	t.Helper()
	compiler, err := exec.LookPath(cmp.Or(os.Getenv("CC"), "gcc"))
	if err != nil {
		t.Skipf("needs a C compiler: %v", err)
	}
	return compiler
}

// compiled keeps each variant for the process's other tests.
var compiled = struct {
	sync.Mutex
	libraries map[Variant][]byte
}{libraries: map[Variant][]byte{}}

// LibraryBytes compiles a variant, or reads it from the directory
// CUDACTX_TEST_LIBRARIES, which ./buildlibs fills for another platform.
func LibraryBytes(t testing.TB, variant Variant) []byte {
	t.Helper()
	compiled.Lock()
	defer compiled.Unlock()
	if library, ok := compiled.libraries[variant]; ok {
		return slices.Clone(library)
	}
	dir := os.Getenv("CUDACTX_TEST_LIBRARIES")
	if dir == "" {
		dir = t.TempDir()
		Check(t, Compile(t.Context(), Compiler(t), runtime.GOOS, dir, variant))
	}
	compiled.libraries[variant] = Must(os.ReadFile(filepath.Join(dir, string(variant)+".bin")))(t)
	return slices.Clone(compiled.libraries[variant])
}

// FlatDir is t.TempDir for a directory without subdirectories. It removes the
// files one by one, because os.RemoveAll fails under Wine 8.
func FlatDir(t testing.TB) string {
	dir := Must(os.MkdirTemp("", "cudactx"))(t)
	t.Cleanup(func() {
		for _, entry := range Must(os.ReadDir(dir))(t) {
			Check(t, os.Remove(filepath.Join(dir, entry.Name())))
		}
		Check(t, os.Remove(dir))
	})
	return dir
}

// Place writes a file, with its directories, and returns its path.
func Place(t testing.TB, content []byte, path ...string) string {
	t.Helper()
	file := filepath.Join(path...)
	Check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	// A child that a parallel test forks meanwhile would hold the file open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Check(t, os.WriteFile(file, content, 0o755))
	return file
}

// WithLibrary runs body in a child process whose CUDACTX_LIBRARY names a variant.
func WithLibrary(t *testing.T, variant Variant, body func()) {
	t.Helper()
	InChild(t, func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, "CUDACTX_LIBRARY="+Place(t, LibraryBytes(t, variant), FlatDir(t), "driver.bin"))
	}, body)
}
