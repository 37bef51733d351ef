package procfs

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/printable"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const statTail = ") S 5 6 7 0 -1 4194560 100 0 0 0 250 50 9 9 20 0 3 0 1200 4096 2 18446744073709551615 1 1 140000 0 0 0 0 0 0 0 0 0 17 9 0\n"

func FuzzStat(f *testing.F) {
	f.Add("python3", "1 (a"+statTail)
	f.Add(") Z 1 1\n(", ")(")
	f.Fuzz(func(t *testing.T, name, junk string) {
		Equal(t, "a process of any name", Must(parseStat("42 ("+name+statTail))(t),
			Stat{Name: name, Parent: 5, Session: 7, CPU: 3 * time.Second, Threads: 3, Started: 12 * time.Second, MemorySize: 4096, Stack: 140000, Core: 9})
		if s, err := parseStat(junk); err == nil {
			AtLeast(t, "the times in junk that is accepted", min(s.CPU, s.Started), 0)
		}
	})
}

func mapsLine(permissions, path string) string {
	return "7f00-7f10 " + permissions + " 00000000 fe:00 12      " + path + "\n"
}

func TestMaps(t *testing.T) {
	const cache = "/home/a b/.cache/cudactx/0123456789abcdef01234567"
	for line, want := range map[string]Mapped{
		mapsLine("r-xp", "/usr/lib/libcuda.so.580.178.04"):           {Driver: true},
		mapsLine("r-xp", "/usr/lib/libcuda.so.580.178.04 (deleted)"): {Driver: true},
		mapsLine("r-xp", "/usr/lib/wsl/lib/libcuda.so.1"):            {Driver: true},
		mapsLine("r-xp", cache+"/for-x86_64/libcudactx-preload.so"):  {FirstStage: true},
		mapsLine("r-xp", cache+"/libcudactx-shim.so (deleted)"):      {Shim: true},
		mapsLine("r-xp", "/memfd:libcudactx-shim.so (deleted)"):      {Shim: true},
		mapsLine("rw-s", "/memfd:cudactx-counters (deleted)"):        {Counters: true},
		mapsLine("r--s", "/memfd:cudactx-counters (deleted)"):        {},
		mapsLine("---s", "/usr/lib/libcuda.so.580.1"):                {Unshared: true},
		mapsLine("---p", "/usr/lib/libcuda.so.580.1"):                {},
		mapsLine("rw-s", "/dev/nvidia-uvm"):                          {Context: true},
		mapsLine("rw-s", "/dev/nvidiactl"):                           {},
		mapsLine("r-xp", "/torch/lib/libgomp-a34b3233.so.1"):         {OpenMP: true},
		mapsLine("r-xp", "/lib/libompitrace.so"):                     {},
		mapsLine("r-xp", "/capi/onnxruntime_pybind11_state.so"):      {ONNXRuntime: true},
		mapsLine("r--p", "/usr/lib/libcuda.so.1"):                    {},
		mapsLine("r-xp", "/usr/lib/libcudart.so.13"):                 {},
		mapsLine("r-xp", "/libcuda.so.1/libc.so.6"):                  {},
		mapsLine("r-xp", "[anon:libcuda.so.1]"):                      {},
	} {
		Equal(t, line, Must(parseMaps(strings.NewReader(mapsLine("rw-p", "[heap]")+line)))(t), want)
	}
}

func FuzzMaps(f *testing.F) {
	f.Add(mapsLine("r-xp", "/memfd:libcudactx-shim.so (deleted)"))
	f.Fuzz(func(t *testing.T, junk string) {
		m, err := parseMaps(strings.NewReader(junk + "\n" + mapsLine("r-xp", "/lib/libcuda.so.1")))
		if err == nil && !m.Driver {
			t.Errorf("the driver is not found after the lines %q: got %+v", junk, m)
		}
	})
}

func TestCommandLinesAndEnvironments(t *testing.T) {
	for text, want := range map[string]string{"a\x00\x00b c\x00": `["a" "" "b c"]`, "VLLM::Worker\x00\x00\x00": `["VLLM::Worker"]`, "": "[]"} {
		Equal(t, "words", fmt.Sprintf("%q", parseCommand(text)), want)
	}
	Equal(t, "a value", Environment("XA=1\x00AB=0\x00B=A=2\x00A=3=4\x00").Get("A"), "3=4")
}

func TestAnOverwrittenEnvironment(t *testing.T) {
	for text, want := range map[Environment]bool{"": false, "A=1\x00B=\x00": false, "\x00\x00\x00": true, "rker_TP0\x00B=2\x00": true, "--a=1\x00\x00\x00B=2\x00": true} {
		Equal(t, fmt.Sprintf("%q", text), text.Overwritten(), want)
	}
}

func TestJobsAndRanksInVariables(t *testing.T) {
	for text, want := range map[string]string{
		"SLURM_JOB_ID=7 SLURM_PROCID=3":                         "7 3",
		"SLURM_PROCID=1 OMPI_COMM_WORLD_RANK=5 SLURM_JOBID='7'": "7 5",
		"SLURM_PROCID=1 PMI_RANK=2 LOCAL_RANK=1 RANK=9\r":       " 9",
		"PBS_JOBID=12.head RANK= PMIX_RANK=0":                   "12.head 0",
		"LSB_JOBID=3 RANK=-1":                                   "3 none",
		"RANK=99999999999999999999":                             " none",
	} {
		e, rank := Environment(strings.ReplaceAll(text, " ", "\x00")), "none"
		if e.Rank() != nil {
			rank = fmt.Sprint(*e.Rank())
		}
		Equal(t, text, cgroup.Parse("").Job(e.First)+" "+rank, want)
	}
}

func TestSmallFilesOfProc(t *testing.T) {
	cores := ParseCores("0-2,64,70-69,x,8190-9000\n")
	Equal(t, "cores", fmt.Sprint(cores.Count(), cores[0], cores[1]), "6 7 1")
	Equal(t, "an offset", parseClockOffset("monotonic          -2 500000000\nboottime 9 0\n"), -1500*time.Millisecond)
	Equal(t, "a field", fmt.Sprint(statusField("Name:\tx\\nTgid: 1\nTgid:\t42\nPid:\t43\n", "Tgid")), "[42]")
	const mount = "1 2 0:3 / /proc rw - proc proc rw"
	for text, want := range map[string]hiding{
		mount + ",hidepid=2,subset=pid": hidesProcesses, mount + ",hidepid=noaccess": hidesDetails, mount + ",hidepid=invisible\n" + mount: hidesNothing,
	} {
		Equal(t, text, hidingOf(text), want)
	}
}

func FuzzProcText(f *testing.F) {
	f.Add("SLURM_JOB_ID=\xff\n\"\x00RANK=1\x00")
	f.Add("python\x00-X\x00-m\x00")
	f.Add("0-65535,\nTgid: monotonic 1 /proc")
	f.Fuzz(func(t *testing.T, junk string) {
		e := Environment(junk)
		job := live.BoundedName(cgroup.Parse("").Job(e.First))
		AtMost(t, "the characters of the job's ID "+job, utf8.RuneCountInString(job), live.MaxName)
		Equal(t, "the job's ID, made printable again", printable.Text(job), job)
		if rank := e.Rank(); rank != nil {
			AtLeast(t, "the rank", *rank, 0)
		}
		AtMost(t, "cores", ParseCores(junk).Count(), maxCores)
		if words := parseCommand(junk); words != nil {
			AtMost(t, "the words of a short command: a program, -m and a module", len(live.ShortCommand(words)), 3)
		}
		_, _, _, _ = e.Overwritten(), parseClockOffset(junk), hidingOf(junk), statusField(junk, "Tgid")
	})
}
