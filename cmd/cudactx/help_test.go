package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/launch"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestHelpAndVersion(t *testing.T) {
	for line, want := range map[string]string{
		"--help":               "Exit codes",
		"help":                 "Exit codes",
		"--version":            "cudactx v",
		"version":              "cudactx v",
		"info -h":              "--sync POLICY",
		"help check":           "--no-shim",
		"bench --help":         "--svg FILE",
		"bench --pid 1 --help": "--for DURATION",
		"help bench program":   `The default is "5"`,
		"ps 1 --help":          "--prometheus",
		"help set":             "--sync adaptive|block|spin",
		"help node":            "node status",
		"help node off":        "Usage: cudactx node off",
		"node status --help":   "--json",
		"help oci":             "-- RUNTIME",
	} {
		stdout, _ := execute(t, exitOK, line)
		WantText(t, stdout, want)
	}
}

func TestHelperCommandsStayOutOfTheHelp(t *testing.T) {
	help, _ := execute(t, exitOK, "--help")
	_, listOfCommands := execute(t, exitUsage, "nothing")
	shown := help + listOfCommands + complete(t, "") + complete(t, "help", "")
	for _, name := range []string{pythonCommand, shimWaitCommand, launch.DevicesCommand, "internal-manual"} {
		WantNoText(t, shown, name)
		stdout, stderr := execute(t, exitUsage, "help "+name)
		Equal(t, "the output of help "+name, stdout, "")
		WantText(t, stderr, "unknown command")
	}
}

// complete returns what a shell would be offered for the last word, followed by cobra's directive:
// ":0" if it may complete the names of files, and ":4" if not.
func complete(t *testing.T, words ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	Equal(t, "the exit code", run(t.Context(), world{stdout: &stdout, stderr: &stderr}, append([]string{"__completeNoDesc"}, words...)), exitOK)
	return strings.Join(strings.Fields(stdout.String()), " ")
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"e":                    "env export :4",
		"node o":               "on off :4",
		"help node ":           "on off status :4",
		"run --q":              "--queries --quiet :4",
		"run --queries ":       "sleep spin :4",
		"run -- ./":            ":0",
		"set --sync ":          "adaptive block spin :4",
		"ps ":                  ":4",
		"bench job --f":        "--for :4",
		"bench job --s":        ":4",
		"bench program --svg ": ":0",
	} {
		Equal(t, "the completions of "+line, complete(t, strings.Split(line, " ")...), want)
	}
}

func TestReferencePageIsCurrent(t *testing.T) {
	file := filepath.Join(t.TempDir(), "commands.md")
	execute(t, exitOK, "internal-manual --reference", file)
	want := string(Must(os.ReadFile(file))(t))
	if got := strings.ReplaceAll(string(Must(os.ReadFile("../../docs/commands.md"))(t)), "\r", ""); got != want {
		t.Errorf("docs/commands.md is out of date; \"go generate ./cmd/cudactx\" makes it:\n%s", want)
	}
}
