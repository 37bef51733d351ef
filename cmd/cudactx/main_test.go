package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/launch"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && slices.Contains([]string{shimWaitCommand, launch.DevicesCommand}, os.Args[1]) { // the command has started itself
		main()
	}
	_ = os.Unsetenv("CUDACTX_SYNC") // a developer's own would override the tests' modes
	_ = os.Unsetenv(envQueues)
	_ = os.Unsetenv("COLUMNS")
	checkKernel = 20 * time.Millisecond
	sampleTime = 200 * time.Millisecond
	os.Exit(m.Run())
}

func cgroupFiles(pairs ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1] + "\n")}
	}
	return files
}

// execute runs a command line in a container with a quota of 2 CPUs.
func execute(t *testing.T, want exitCode, line string, more ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut bytes.Buffer
	root := cgroupFiles("proc/self/cgroup", "0::/", "sys/fs/cgroup/cpu.max", "200000 100000")
	if code := run(t.Context(), world{&out, &errOut, false, root}, append(strings.Fields(line), more...)); code != want {
		t.Errorf("%s: exit code %d, want %d\n%s%s", line, code, want, &out, &errOut)
	}
	if failed := want != exitOK; (errOut.Len() > 0) != failed {
		t.Errorf("%s: stderr is %q, but must have text after a failure and only then", line, &errOut)
	}
	return out.String(), errOut.String()
}

func executeJSON(t *testing.T, want exitCode, line string) (r report) {
	t.Helper()
	stdout, _ := execute(t, want, line, "--json")
	Check(t, json.Unmarshal([]byte(stdout), &r))
	return r
}

// install makes a simulator stand in for the machine's own driver.
func install(t *testing.T, machine cudatest.Machine) *cudatest.Sim {
	sim := cudatest.New(machine)
	t.Cleanup(sim.Install())
	return sim
}

func TestBadUsage(t *testing.T) {
	for line, want := range map[string]string{
		"":                                    "Usage",
		"inf":                                 "unknown command",
		"info extra":                          "unexpected argument",
		"info --sync blok":                    `did you mean "block"?`,
		"info --simulate 0":                   "from 1 to",
		"info --simulate 1 --sync 3=spin":     "matches no device",
		"check --timeout 0s":                  "above 0",
		"check --simulate 1 --device name:x":  "picks no device",
		"bench --durations 5":                 "not a length",
		"bench --ways spin":                   "driver-spin",
		"bench --simulate 2 --device all":     "one at a time",
		"node":                                "want on, off or status",
		"node status now":                     "unexpected argument",
		"ps python":                           `"python" is not a process ID`,
		"ps 0":                                "not a process ID",
		"ps ,":                                "not a process ID",
		"ps 1 --jsn":                          "unknown flag: --jsn",
		"ps -jsn=1":                           "unknown flag: -jsn\n",
		"ps -json":                            "unknown flag: -json; write --json",
		"run -sync block program":             "unknown flag: -sync; write --sync",
		"oci -sync block -- runtime":          "unknown flag: -sync; write --sync",
		"info -help":                          "unknown flag: -help; write --help",
		"info --sync":                         "needs an argument: --sync",
		"info --timeout soon":                 `"soon" for "--timeout"`,
		"node of":                             `unknown command "of"; the commands are on, off, status`,
		"bench job":                           "name a running job",
		"bench job --pid 1 2":                 `unexpected argument "2"`,
		"bench program":                       "name a program",
		"bench program python":                "put -- before it",
		"bench waits --runs 2":                `--runs does not apply here; it belongs to "cudactx bench program`,
		"bench --pid=1 --svg job":             "--svg does not apply",
		"bench --pid 1 -- program":            "--pid does not apply",
		"completion":                          "name one shell",
		"completion csh":                      "name one shell",
		"ps --json 1 --prometheus":            "choose one",
		"ps --prometheus --watch":             "cannot go with --watch",
		"ps --prometheus --by job":            "cannot go with --by",
		"ps --by pod":                         "want job or user",
		"ps --by job --by user":               "given as job too",
		"set --all":                           "name a mode and a process",
		"set --all --sync spin 1":             "either --all or",
		"set --queries block 1":               "want sleep or spin",
		"export --listen localhost":           "want PORT, HOST:PORT",
		"export --listen :65536":              "from 0 to 65535",
		"export --listen http://127.0.0.1:80": "want PORT",
		"export --interval 0s":                "above 0",
		"export 19400":                        "unexpected argument",
		"set 1":                               "name a mode and a process",
		"set --sync block":                    "name a mode and a process",
		"set block 1":                         `"block" is not a process ID`,
		"set --sync blok 1":                   `did you mean "block"?`,
		"set --sync yield 1":                  "adaptive, block or spin",
		"set --sync 0=spin 1":                 "one mode for all its devices",
		"info --\x1b[2J":                      `\x1b[2J`,
	} {
		_, stderr := execute(t, exitUsage, line)
		WantText(t, stderr, want)
	}
}

func TestTheLaterSyncWins(t *testing.T) {
	for _, command := range []string{"info", "check"} {
		r := executeJSON(t, exitOK, command+" --simulate 2 --sync 0=yield --sync spin --sync 1=block")
		Equal(t, "the modes of "+command, fmt.Sprint(r.Devices[0].Mode, r.Devices[1].Mode), "spin block")
	}
}

func TestInfo(t *testing.T) {
	machine := cudatest.Server(4)
	machine.Devices[3].Integrated = true
	sim := install(t, machine)
	t.Setenv("CUDACTX_SYNC", "2=yield")
	stdout, _ := execute(t, exitOK, "info --sync 1-3=adaptive")
	WantText(t, stdout, "CUDA 13.0", machine.Devices[1].UUID, "because no rule covers it",
		`adaptive (driver flag: block), by rule "1-3=adaptive" in --sync`, `by rule "2=yield" in CUDACTX_SYNC`,
		"device 0: auto will spin", "quota of 2 CPUs", "device 2: yield saves no CPU", "device 3: an integrated GPU",
		"Modes belong to a process")
	for ordinal := range machine.Devices {
		Equal(t, "contexts created", sim.State(ordinal).Activations, 0)
	}
}

func TestInfoShowsWhatSelectorsSee(t *testing.T) {
	stdout, _ := execute(t, exitOK, "info --simulate 1 --sync sm_90+=block")
	WantText(t, stdout, "132 multiprocessors", "(sm_90)", "NUMA node 0", `by rule "sm_90+=block"`)
	WantNoText(t, stdout, "matches no device")
}

func TestHardwareQueues(t *testing.T) {
	machine := cudatest.Server(2)
	machine.Devices[1].MPS = true
	install(t, machine)
	for value, want := range map[string]string{
		"": "8 2 0", "1": "1 1 0", "32\r": "32 32 0", "64": "32 32 1", "0": "8 2 1", "-4": "8 2 1", "many": "8 2 1",
	} {
		t.Setenv(envQueues, value)
		r := executeJSON(t, exitOK, "info --sync block")
		Equal(t, "queues, queues under MPS and warnings for "+value,
			fmt.Sprint(r.Devices[0].HardwareQueues, r.Devices[1].HardwareQueues, len(r.Warnings)), want)
	}
	t.Setenv(envQueues, "")
	stdout, _ := execute(t, exitOK, "info")
	WantText(t, stdout, "8 in hardware, the default\n", "2 in hardware, the default under MPS")
}

func TestFailuresAreExplained(t *testing.T) {
	t.Setenv("CUDACTX_LIBRARY", filepath.Join(t.TempDir(), "absent"))
	for _, command := range []string{"info", "check", "bench"} {
		r := executeJSON(t, exitNoGPU, command)
		Equal(t, command+" without a driver", fmt.Sprintln(r.Error.Kind, r.Simulated, len(r.Devices)), "no_driver false 0\n")
	}
	install(t, cudatest.Machine{})
	Equal(t, "kind", executeJSON(t, exitNoGPU, "info").Error.Kind, kindNoDevice)

	install(t, cudatest.Server(1)).Fail("cuInit", cudatest.AnyDevice, cuda.ErrorSystemDriverMismatch)
	stdout, stderr := execute(t, exitFailed, "info")
	WantText(t, stdout+stderr, "CUDA 13.0", "(803)", "reboot")
}

func TestLostOutputIsAFailure(t *testing.T) {
	_, closed := io.Pipe()
	Check(t, closed.Close())
	for _, line := range []string{"--help", "--version", "info --help", "help info", "completion bash", "info --simulate 1", "info --simulate 1 --json"} {
		var stderr bytes.Buffer
		Equal(t, line, run(t.Context(), world{closed, &stderr, false, fstest.MapFS{}}, strings.Fields(line)), exitFailed)
		WantText(t, stderr.String(), "cannot write the output")
	}
}

func TestOnlyMistakesAreBadUsage(t *testing.T) {
	Equal(t, "an unknown error", kindOf(io.ErrUnexpectedEOF), kindFailed)
	t.Setenv("CUDACTX_SYNC", "blok")
	Equal(t, "a bad variable", executeJSON(t, exitUsage, "info --simulate 1").Error.Kind, kindUsage)
}

func TestNearMissOfANameIsPointedOut(t *testing.T) {
	machine := cudatest.Server(2)
	machine.Devices[1].Name = "NVIDIA H100 80GB HBM3"
	install(t, machine)
	for _, command := range []string{"info", "check --device 0"} {
		stdout, _ := execute(t, exitOK, command+" --sync block,name:H100=spin")
		WantText(t, stdout, `Warning: selector "name:H100" matches no device`, `"name:*H100*" would match`)
	}
	_, stderr := execute(t, exitUsage, "bench --device name:H100")
	WantText(t, stderr, `"name:*H100*" would match`)
}

func TestExclusiveModeIsFineUnderMPS(t *testing.T) {
	machine := cudatest.Server(2)
	machine.Devices[0].ComputeMode, machine.Devices[1].ComputeMode = cuda.ComputeExclusiveProcess, cuda.ComputeExclusiveProcess
	machine.Devices[0].MPS = true
	install(t, machine)
	WantText(t, fmt.Sprint(executeJSON(t, exitOK, "info --sync block").Warnings), "[device 1: the compute mode is exclusive")

	machine.Version = 12020 // too old to tell
	install(t, machine)
	t.Setenv("CUDA_MPS_PIPE_DIRECTORY", "/run/mps/")
	var stdout bytes.Buffer
	run(t.Context(), world{&stdout, io.Discard, false, fstest.MapFS{"run/mps/control": {}}}, strings.Fields("info --sync block"))
	WantNoText(t, stdout.String(), "Warning")
}

func TestSimulatorIsLabelledEverywhere(t *testing.T) {
	svg := filepath.Join(t.TempDir(), "plot.svg")
	for _, line := range []string{"info", "check", "bench --durations 100us --time 1ms --svg " + svg} {
		stdout, _ := execute(t, exitOK, line+" --simulate 1")
		WantText(t, stdout, simulatedLabel)
		Equal(t, "simulated", executeJSON(t, exitOK, line+" --simulate 1").Simulated, true)
	}
	WantText(t, string(Must(os.ReadFile(svg))(t)), "SIMULATED")
}

func TestDeviceNamesStayText(t *testing.T) {
	machine := cudatest.Server(1)
	machine.Devices[0].Name = "\x1b[2J<script>&\n\u202e"
	install(t, machine)
	svg := filepath.Join(t.TempDir(), "plot.svg")
	for _, line := range []string{"info", "check", "bench --durations 100us,1us-9us --time 1ms --svg " + svg} {
		stdout, _ := execute(t, exitOK, line)
		WantText(t, stdout, `\x1b[2J<script>&\n\u202e`)
	}
	var picture struct {
		Texts   []string `xml:"text"`
		Circles []string `xml:"circle>title"`
	}
	Check(t, xml.Unmarshal(Must(os.ReadFile(svg))(t), &picture))
	WantText(t, picture.Texts[0], `<script>&\n`)
	Equal(t, "points: a legend and two panels", len(picture.Circles), 3*len(bench.Methods))
}
