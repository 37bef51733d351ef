package launch_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// childVariable tells the child of DevicesFromChild how to fail.
const childVariable = "CUDACTX_TEST_CHILD"

func TestMain(m *testing.M) {
	if strings.Join(os.Args[1:], " ") != launch.DevicesCommand {
		os.Exit(m.Run())
	}
	if os.Getenv(childVariable) == "hang" {
		time.Sleep(time.Hour)
	}
}

// inJob gives this process the environment of a job.
func inJob(t *testing.T) {
	if !shim.Supported {
		t.Skip(shim.ErrUnsupported)
	}
	for _, name := range []string{launch.SyncVariable, shim.SettingsVariable, shim.PreloadVariable, shim.DisableVariable} {
		t.Setenv(name, "")
	}
	t.Setenv(shim.CacheVariable, t.TempDir())
}

const first, second = "a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0", "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"

// policy returns options for a node with two devices, and a third that is broken.
func policy(t *testing.T, text string) launch.Options {
	return launch.Options{Policy: Must(flags.Parse(text))(t), ListDevices: func() ([]flags.Device, error) {
		return []flags.Device{{UUID: "GPU-" + first}, {Ordinal: 1, UUID: "GPU-" + second}, {Ordinal: 2}}, nil
	}}
}

func TestWhosePolicyHolds(t *testing.T) {
	inJob(t)
	dir := Must(shim.Cached())(t)
	t.Setenv(shim.PreloadVariable, dir.Preload())
	for _, c := range []struct{ ofNode, inherited, given, ofJob, want, wantInProgram string }{
		{"", "", "", "", "default", "default"},
		{"", "default", "block,1-2=spin", "", "block," + second + "=spin", "block," + second + "=spin"},
		{"", "", "block", "0=spin", "block," + first + "=spin", "block," + first + "=spin"},
		{"", "", "0=block", "yield", "yield", "yield"},
		{"spin,queries=sleep", "", "", "", "spin,queries=sleep", "spin,queries=sleep"},
		{"spin", "", "block", "", "block", "spin"},
		{"", "block,0=spin,ignore-sync", "yield", "0=spin", "yield," + first + "=spin", "block,0=spin,ignore-sync"},
		{"spin", "yield,report", "", "", "yield", "yield,report"},
	} {
		Place(t, []byte(c.ofNode), string(dir), shim.SettingsName)
		t.Setenv(shim.SettingsVariable, c.inherited)
		t.Setenv(launch.SyncVariable, c.ofJob)
		Equal(t, fmt.Sprint("run with ", c), Must(policy(t, c.given).Environ())(t).Get(shim.SettingsVariable), c.want)
		Equal(t, fmt.Sprint("enable with ", c), Must(policy(t, c.given).ProgramEnviron())(t).Get(shim.SettingsVariable), c.wantInProgram)
	}
	t.Setenv(shim.SettingsVariable, "queries=sleep")
	Equal(t, "the settings with --queries", Must(launch.Options{Queries: counters.QueriesSpin}.Environ())(t).Get(shim.SettingsVariable), "spin,queries=spin")
}

func TestAJobsOwnMistakeIsToldApart(t *testing.T) {
	inJob(t)
	t.Setenv("CUDA_VISIBLE_DEVICES", "5,6,7")
	for ofJob, want := range map[string]string{"": `selector "5"`, "0=block": `selector "5"`, "7=block": `CUDACTX_SYNC: selector "7"`} {
		t.Setenv(launch.SyncVariable, ofJob)
		err := ErrorOf(policy(t, "5=spin").Environ())
		WantText(t, fmt.Sprint(err), want, `CUDA_VISIBLE_DEVICES is "5,6,7"`)
		if want := ofJob == "7=block"; errors.As(err, new(launch.SettingError)) != want {
			t.Errorf("%s: got the error %v; want one that blames the job: %v", ofJob, err, want)
		}
	}
}

func TestAChildThatHangsIsKilledAndReaped(t *testing.T) {
	inJob(t)
	WantText(t, fmt.Sprint(ErrorOf(launch.DevicesFromChild(t.Context()))), "gave no answer")

	t.Setenv(childVariable, "hang")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	WantError(t, ErrorOf(launch.DevicesFromChild(ctx)), context.DeadlineExceeded)
	WantError(t, unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
}

func TestApptainerGetsTheFilesWhereThatStopsNothing(t *testing.T) {
	inJob(t)
	dir := Must(shim.Cached())(t)
	environ := shim.Environment{}.WithShim(dir, shim.Settings{})
	for line, want := range map[string]string{
		"apptainer exec --nv a.sif ls":      "apptainer exec --bind DIR:DIR:ro --nv a.sif ls",
		"/bin/singularity -q run a.sif":     "/bin/singularity -q run --bind DIR:DIR:ro a.sif",
		"apptainer exec --writable-tmpfs a": "apptainer exec --bind DIR:DIR:ro --writable-tmpfs a",
		"apptainer exec --writable a ls":    "",
		"apptainer shell -fw a":             "",
		"apptainer build run a.def":         "",
		"apptainer --version":               "",
		"docker run a":                      "",
	} {
		got := strings.Join(launch.BindForApptainer(strings.Fields(line), environ), " ")
		Equal(t, line, strings.ReplaceAll(got, string(dir), "DIR"), cmp.Or(want, line))
	}
}

func TestOverride(t *testing.T) {
	for _, c := range [][3]string{{"block,0=spin", "yield", "yield"}, {"block", "0=spin", "block,0=spin"}, {"0=spin", "", "0=spin"}} {
		Equal(t, c[0]+" then "+c[1], launch.Override(policy(t, c[0]).Policy, policy(t, c[1]).Policy).String(), c[2])
	}
}

func TestProgramsAreFoundAsByAShell(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Setenv("PATH", first+":"+second+":/usr/bin:/bin")
	for _, name := range []string{"shadowed", "data"} {
		Check(t, os.WriteFile(filepath.Join(first, name), nil, 0o600))
	}
	script := Place(t, []byte(`echo "$0" "$1"`), second, "shadowed")
	Equal(t, "the program", Must(launch.Find("shadowed"))(t), script)
	cmd := Must(launch.Command(t.Context(), []string{"shadowed", "a b"}))(t)
	Equal(t, "a script with no #! line", string(Must(cmd.Output())(t)), script+" a b\n")
	WantError(t, ErrorOf(launch.Find("data")), os.ErrPermission)
	WantError(t, ErrorOf(launch.Find("")), launch.ErrNotFound)
	WantText(t, ErrorOf(launch.Find("A=1")).Error(), `put "env" before it`)
}
