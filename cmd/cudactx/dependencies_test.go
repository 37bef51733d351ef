package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

// The command shares a module with the library, so nothing else stops the library from importing
// one of the command's dependencies.
func TestTheLibraryHasTwoDependencies(t *testing.T) {
	for system, want := range map[string]string{"linux": "github.com/ebitengine/purego golang.org/x/sys", "windows": "golang.org/x/sys"} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}",
			"../../ctx/...", "../../cuda/...", "../../flags/...")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system), t.Output()
		modules := slices.Compact(slices.Sorted(strings.FieldsSeq(string(Must(list.Output())(t)))))
		Equal(t, "the modules on "+system, strings.Join(modules, " "), want)
	}
}
