//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// These tests drive parts of the C directly, and hold them to the Go that does the same.

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// parts is the program built from parts.c.
type parts string

func (p parts) command(t *testing.T, part string, input []byte) *exec.Cmd {
	cmd := shimtest.Command(t, string(p))
	cmd.Env, cmd.Stdin = append(os.Environ(), "PART="+part), bytes.NewReader(input)
	return cmd
}

func (p parts) lines(t *testing.T, part string, input []byte) []string {
	t.Helper()
	output, err := p.command(t, part, input).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", part, err, output)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestNativeParts(t *testing.T) {
	p := parts(shimtest.Build(t, "parts", "-O1", "-I../native", "parts.c"))
	for _, part := range []string{"table", "overdue", "in_use"} {
		t.Run(part, func(t *testing.T) { p.lines(t, part, nil) })
	}
	t.Run("modes", p.testModes)
	t.Run("switch", p.testSwitch)
	t.Run("states", p.testStates)
	t.Run("command", p.testCommand)
}

// read returns what the C makes of each text, as a mode and as a switch.
func (p parts) read(t *testing.T, texts []string) (modes, switches []string) {
	for _, line := range p.lines(t, "texts", []byte(strings.Join(texts, "\x00")+"\x00")) {
		mode, isOn, _ := strings.Cut(line, ",")
		modes, switches = append(modes, mode), append(switches, isOn)
	}
	Equal(t, "answers", len(modes), len(texts))
	return modes, switches
}

// testModes compares the two readers on one rule, as people type and save it.
func (p parts) testModes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	rules := strings.Fields("keep auto spin yield block adaptive SPIN Blocking blocking_sync blocking-sync cudaDeviceScheduleBlockingSync " +
		"cudaDeviceBlockingSync CU_CTX_SCHED_YIELD CU_CTX_BLOCKING_SYNC 0=spin 0,1=block block,0=spin name:*H100*=block all=spin")
	texts := make([]string, 3000)
	for i := range texts {
		quote, space := pick("", "", `"`, "'"), pick("", " ", "\t", "\u00a0")
		texts[i] = pick("", "", "\uFEFF", "# a note\n") + space + quote + pick(append(rules, "")...) + pick("", "", ",", ";") + quote + space +
			pick("", "", "\n", "\r\n", " # it's 0=spin")
	}
	modes, _ := p.read(t, texts)
	seen := map[string]bool{}
	for i, text := range texts {
		policy, err := flags.Parse(text)
		if err != nil {
			continue
		}
		want := "empty"
		if mode, hasDefault := policy.Default(); policy.HasSelectors() {
			want = "other"
		} else if hasDefault {
			want = mode.String()
		}
		if seen[want] = true; modes[i] != want {
			t.Fatalf("%+q is %s in C, and %s in Go", text, modes[i], want)
		}
	}
	Equal(t, "different answers", len(seen), len(modeLines)+2)
}

func (p parts) testSwitch(t *testing.T) {
	var table struct {
		LeavesOn []string `json:"leaves_on"`
		Disables []string `json:"disables"`
	}
	Check(t, json.Unmarshal(Must(os.ReadFile("testdata/off_switch.json"))(t), &table))
	texts := slices.Concat(table.LeavesOn, table.Disables)
	for i, text := range texts {
		Equal(t, fmt.Sprintf("%+q in Go", text), shim.Disables(text), i >= len(table.LeavesOn))
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "0", "No", "f", "1", "-", "#", " ", "\n", `"`, "\u00a0", "\uFEFF", "\xc2", "\xa0", "é"}
	pick := func() string { return pieces[random.IntN(len(pieces))] }
	for range 3000 {
		texts = append(texts, pick()+pick()+pick()+pick())
	}
	_, switches := p.read(t, texts)
	for i, text := range texts {
		Equal(t, fmt.Sprintf("%+q in C", text), switches[i], fmt.Sprint(shim.Disables(text)))
	}
}

// testStates holds the C to the table that the Go is held to, and to the Go itself on random figures.
func (p parts) testStates(t *testing.T) {
	var activities []counters.Activity
	Check(t, json.Unmarshal(Must(os.ReadFile("counters/testdata/states.json"))(t), &activities))
	random := rand.New(rand.NewPCG(1, 2))
	cores := func() float64 { return random.Float64() * []float64{0, 0, 0.1, 0.5, 1, 8}[random.IntN(6)] }
	for range 2000 {
		activities = append(activities, counters.Activity{CPU: cores(), Asleep: cores(), Polling: cores(), InDriver: cores(), QueriesPerSecond: cores() * cores() * 1e6})
	}
	var input []byte
	for _, a := range activities {
		input = Must(binary.Append(input, binary.LittleEndian, []float64{a.CPU, a.Asleep, a.Polling, a.InDriver, a.QueriesPerSecond}))(t)
	}
	text := func(state counters.State) string { return string(state) + ": " + state.Sentence() }
	lines := p.lines(t, "states", input)
	Equal(t, "answers", len(lines), len(activities)+1)
	for i, a := range activities {
		Equal(t, fmt.Sprintf("%+v", a), lines[i], text(a.State()))
	}
	Equal(t, "without the pause", lines[len(activities)], text(counters.FlagOnly))
}

func (p parts) testCommand(t *testing.T) {
	if os.Getenv("CUDACTX_TEST_SHIM_EXEC") != "" {
		t.Skip("the program in front of it would get the first word")
	}
	for line, want := range map[string]string{
		"/opt/bin/server|--api-key|KEY":                  "server",
		"llama-bench|-m|KEY":                             "llama-bench",
		"python3.12|-u|-X|dev|-Wall|/src/train.py|KEY":   "python3.12 train.py",
		"python|-m|vllm.entrypoints.api|--api-key|KEY":   "python -m vllm.entrypoints.api",
		"python|-mtrain|KEY":                             "python -m train",
		"python|-c|KEY":                                  "python",
		"python|-m":                                      "python -m ",
		"python|-X":                                      "python",
		"node|--token|KEY|serve.js":                      "node",
		"julia|-E|KEY":                                   "julia",
		"julia|\x1b[2J.jl":                               "julia ?[2J.jl",
		"ray::Worker --url https://user:KEY@host/x|||||": "ray::Worker",
		"python|" + strings.Repeat("x", 5000):            "python " + strings.Repeat("x", 193) + "...",
	} {
		cmd := p.command(t, "command", nil)
		cmd.Args = strings.Split(line, "|")
		short, whole, _ := strings.Cut(string(Must(cmd.Output())(t)), "\n")
		Equal(t, line, short, want)
		WantTextIf(t, strings.Contains(line, "KEY"), whole, "KEY")
	}
}

// TestNativePartsFormNoCycle holds each folder to those that join/join.h lists above it, and each part
// within a folder to those that do not use it in turn.
func TestNativePartsFormNoCycle(t *testing.T) {
	native := os.DirFS("native")
	matches := func(file, pattern string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(Must(fs.ReadFile(native, file))(t)), -1) {
			found = append(found, match[1])
		}
		return found
	}
	folders, uses := append(matches("join/join.h", `(?m)^//   (\w+)  `), "stage"), map[string][]string{}
	for _, file := range Must(fs.Glob(native, "*/*.[ch]"))(t) {
		part := strings.TrimSuffix(file, path.Ext(file))
		for _, other := range matches(file, `#include "(.*)\.h"`) {
			if slices.Index(folders, path.Dir(other)) > slices.Index(folders, path.Dir(file)) {
				t.Errorf("%s uses %s", file, other)
			}
			if other != part {
				uses[part] = append(uses[part], other)
			}
		}
	}
	var follow func(chain []string)
	follow = func(chain []string) {
		for _, next := range uses[chain[len(chain)-1]] {
			if slices.Contains(chain, next) {
				t.Fatal("a cycle:", chain, next)
			}
			follow(append(chain, next))
		}
	}
	Above(t, "parts found", len(uses), len(folders))
	for part := range uses {
		follow([]string{part})
	}
}
