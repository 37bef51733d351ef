// Package examples_test holds the examples to what a user's own module can do.
package examples_test

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

const module = "github.com/cudactx/cudactx"

// forkTest checks the Python example's C code, and is no part of what a user copies.
var forkTest = filepath.Join("python", "fork_test.go")

// This reads the files of every platform, and those that need other modules or a toolkit to build.
func TestNoExampleImportsAnInternalPackage(t *testing.T) {
	var files []string
	for _, pattern := range []string{"*/*.go", "../interop/gorgonia/*.go", "../interop/metrics/*.go", "../*/example_test.go", "../*/*/example_test.go"} {
		files = append(files, Must(filepath.Glob(pattern))(t)...)
	}
	if len(files) == 0 {
		t.Fatal("found no examples")
	}
	for _, name := range files {
		for _, spec := range Must(parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly))(t).Imports {
			if strings.Contains(spec.Path.Value, "/internal") && name != forkTest {
				t.Errorf("%s imports %s", name, spec.Path.Value)
			}
		}
	}
}

func TestTheExamplesBuildInAnotherModule(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(".")))
	Check(t, os.Remove(filepath.Join(dir, "copy_test.go")))
	Check(t, os.Remove(filepath.Join(dir, forkTest)))
	for _, name := range []string{"go.mod", "go.sum"} { // they pin the versions, so nothing is downloaded
		Place(t, Must(os.ReadFile(filepath.Join("..", name)))(t), dir, name)
	}
	goTool := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
	}
	goTool("mod", "edit", "-module", "example.invalid/copy", "-require", module+"@v0.0.0", "-replace", module+"="+Must(filepath.Abs(".."))(t))
	goTool("vet", "./...")
}
