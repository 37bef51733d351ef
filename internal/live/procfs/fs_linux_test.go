package procfs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// stoppedClock is a machine a minute after its start.
type stoppedClock struct{ Clock }

func (stoppedClock) SinceBoot() time.Duration { return time.Minute }

func madeUpMachine(t *testing.T, files map[string]string) *FS {
	root := t.TempDir()
	for name, text := range files {
		Check(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o755))
		Check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	return New(root, stoppedClock{})
}

func TestEverythingIsReadFromTheRootAndClockThatAreGiven(t *testing.T) {
	fs := madeUpMachine(t, map[string]string{
		"proc/42/stat":                  "42 (python" + statTail,
		"proc/42/status":                "Name:\tpython\nTgid:\t42\nCpus_allowed_list:\t0-1\n",
		"proc/42/cmdline":               "python\x00train.py\x00",
		"proc/42/environ":               "RANK=3\x00",
		"proc/42/maps":                  mapsLine("r-xp", "/lib/libcuda.so.1"),
		"proc/42/cgroup":                "0::/pod\n",
		"proc/42/task/42/stat":          "42 (python" + statTail,
		"proc/42/task/43/stat":          "43 (pool" + statTail,
		"proc/43/status":                "Name:\tpool\nTgid:\t42\nCpus_allowed_list:\t3-500\n",
		"proc/5/stat":                   "5 (torchrun" + strings.Replace(statTail, " S 5 ", " S 0 ", 1),
		"proc/5/environ":                "A=1\x00",
		"proc/1/mountinfo":              "1 2 0:3 / /proc rw - proc proc rw,hidepid=2\n",
		"sys/devices/system/cpu/online": "0-4\n",
		"sys/fs/cgroup/pod/cpu.max":     "150000 100000\n",
	})
	EqualSlices(t, "the IDs", slices.Sorted(slices.Values(Must(fs.PIDs())(t))), []live.PID{1, 5, 42, 43})
	p := fs.Proc(43).Leader()
	Equal(t, "a thread's process", p.PID, 42)
	Equal(t, "its age", fs.Age(Must(p.Stat())(t)), 48*time.Second)
	EqualSlices(t, "its command", p.Command(), []string{"python", "train.py"})
	EqualSlices(t, "its environment and its parent's", slices.Collect(p.Environments), []Environment{"RANK=3\x00", "A=1\x00"})
	Equal(t, "its memory", Must(p.Mapped())(t), Mapped{Driver: true})
	Equal(t, "a thread's name", p.ThreadStats()[43].Name, "pool")
	Equal(t, "its threads' cores that are online", p.AllowedCores(), ParseCores("0-1,3-4"))
	EqualSlices(t, "its quotas", fs.Quotas(p.Groups()), []cgroup.Quota{{Dir: "sys/fs/cgroup/pod", CPUs: 1.5}})
	Equal(t, "its run time, which only our own /proc can tell", p.RunTime(), 0)
	Equal(t, "hidepid is on for the first process", fs.ProcessesArePrivate(), true)
	WantText(t, fs.Proc(9).Failure(ErrorOf(fs.Proc(9).Stat())).Error(), "process 9: it is not running")
}
