package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// TestAsTheCommand is main, in a process that the tests below start.
func TestAsTheCommand(t *testing.T) {
	if flag.NArg() == 0 {
		t.Skip("for a child process")
	}
	t.Setenv(launch.SyncVariable, os.Getenv("SYNC")) // TestMain clears it
	os.Args = append(os.Args[:1], flag.Args()...)
	main()
}

// shell is a machine with the C test driver. In its scripts, cudactx is the command,
// and program prints each device's flags, and who did its waiting.
type shell struct{ dir, driver, program string }

func newShell(t *testing.T) shell {
	program := shimtest.BuildProgram(t, "flag_scenarios.c")
	s := shell{t.TempDir(), shimtest.BuildDriver(t), program}
	Place(t, []byte("#!/bin/sh\nexec '"+Must(os.Executable())(t)+"' -test.run=AsTheCommand -- \"$@\"\n"), s.dir, "cudactx")
	Place(t, []byte("#!/bin/sh\nexec '"+program+"' resolver modes\n"), s.dir, "program")
	Place(t, []byte(withEnv), s.dir, "with-env")
	return s
}

func (s shell) command(t *testing.T, script string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + s.dir + ":/usr/bin:/bin", "HOME=" + s.dir, "TMPDIR=" + s.dir,
		"CUDACTX_CACHE=" + s.dir + "/cache", "DRIVER=" + s.driver, "LD_LIBRARY_PATH=" + filepath.Dir(s.driver),
		"GORACE=atexit_sleep_ms=0"} // under the race detector, a process otherwise sleeps for a second before it exits
	return cmd
}

// run returns the script's output on one line, and its exit status.
func (s shell) run(t *testing.T, script string) string {
	cmd := s.command(t, script)
	output, _ := cmd.CombinedOutput()
	return fmt.Sprint(strings.Join(strings.Fields(string(output)), " "), " => ", cmd.ProcessState.ExitCode())
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	t.Run("run", s.testRun)
	t.Run("stepping aside", s.testSteppingAside)
	t.Run("quiet", s.testQuiet)
	t.Run("env", s.testEnv)
	t.Run("the off switch", s.testOffSwitch)
	t.Run("what is inherited", s.testInherited)
	t.Run("a driver that hangs", s.testHangingDriver)
	t.Run("arguments", s.testArguments)
	t.Run("a policy inside the wrapper", s.testPolicyInsideTheWrapper)
	t.Run("which driver", s.testWhichDriver)
	t.Run("the library path", s.testLibraryPath)
	t.Run("a sharing layer", s.testSharingLayer)
	t.Run("cache", s.testCache)
	t.Run("places", s.testPlaces)
	t.Run("check", s.testCheck)
	t.Run("bench", s.testBench)
}

func (s shell) testRun(t *testing.T) {
	Place(t, []byte("echo no line on top: \"$1\"\n"), s.dir, "bare")
	Place(t, []byte("#!/none\n"), s.dir, "orphan")
	Place(t, []byte("\x7fELF\x00"), s.dir, "foreign")
	Check(t, os.WriteFile(filepath.Join(s.dir, "data"), nil, 0o600))
	for script, want := range map[string]string{
		"program":                                             "2 driver 2 driver => 0",
		"cudactx run -- program":                              "4 shim 4 shim => 0",
		"cudactx run --sync keep program":                     "2 driver 2 driver => 0",
		"cudactx run --sync 1=spin program":                   "2 driver 1 driver => 0",
		"SYNC=auto cudactx run --sync 1=spin program":         "0 driver 0 driver => 0",
		"SYNC=0=auto cudactx run --sync block,0=spin program": "0 driver 4 shim => 0",

		"SYNC=block,1=spin cudactx run sh -c 'CUDA_VISIBLE_DEVICES=1 program; echo ${CUDACTX_SYNC-none}'": "1 driver none => 0",
		"cudactx run --sync block,1=spin cudactx run program":                                             "4 shim 1 driver => 0",
		"cudactx run cudactx run --sync spin program":                                                     "1 driver 1 driver => 0",
		"cudactx run cudactx run sh -c 'echo $LD_PRELOAD | grep -c :'":                                    "0 => 1",
		"cudactx run --sync block,1=spin env CUDA_VISIBLE_DEVICES=1 cudactx info | grep -o 'Mode  *spin'": "Mode spin => 0",
		"CUDA_VISIBLE_DEVICES= cudactx run env -u CUDA_VISIBLE_DEVICES program":                           "4 shim 4 shim => 0",
		"cudactx run --report program 2>&1 | grep -c 'stream  *2 waits'":                                  "1 => 0",

		// Only a policy that names devices needs a driver.
		"CUDACTX_LIBRARY=/none/libcuda.so.1 cudactx run --strict --sync block program": wrapped,
		"LD_LIBRARY_PATH= cudactx run --strict echo ran":                               "ran => 0",

		`LD_PRELOAD='libm.so.6 libdl.so.2' cudactx run sh -c 'program; echo "${LD_PRELOAD%%/*}"'`: "4 shim 4 shim libm.so.6 libdl.so.2: => 0",
		`cudactx run sh -c 'trap "" PIPE; exec "$@"' sh sh -c 'kill -PIPE $$; echo alive'`:        "alive => 0",

		"cudactx run sh -c 'exit 42'":                                                 " => 42",
		"echo in | cudactx run sh -c 'cat; echo out >&7' 7>&1":                        "in out => 0",
		"trap '' INT HUP; cudactx run sh -c 'kill -INT $$; kill -HUP $$; echo alive'": "alive => 0",
		"cudactx run printf '<%s>' '$HOME' '' --report":                               "<$HOME><><--report> => 0",
		"cudactx run bare 'a b'":                                                      "no line on top: a b => 0",
	} {
		Equal(t, script, s.run(t, script), want)
	}
	for script, parts := range map[string][]string{
		"cudactx run":                            {"name a program", "=> 2"},
		"cudactx run --sync blok echo ran":       {`did you mean "block"`, "=> 2"},
		"cudactx run --sync 5=spin echo ran":     {"Mock GPU", "=> 2"},
		"SYNC=4 cudactx run echo ran":            {"CUDACTX_SYNC", "=> 2"},
		"cudactx run --sync name:Mock=spin true": {"warning", "name:*", "=> 0"},
		"cudactx run nothing":                    {"not found", "=> 127"},
		"cudactx run ./nothing":                  {"not found", "=> 127"},
		"cudactx run orphan":                     {"interpreter", "=> 127"},
		"cudactx run data":                       {"permission denied", "=> 126"},
		"cudactx run ./foreign":                  {"format", "=> 126"},
		"cudactx run /":                          {"permission denied", "=> 126"},
	} {
		got := s.run(t, script)
		WantText(t, got, parts...)
		WantNoText(t, got, "ran =>")
	}

	t.Run("the same process", func(t *testing.T) {
		Equal(t, "its descriptors", s.run(t, "cudactx run --sync 0=block ls /proc/self/fd"), s.run(t, "ls /proc/self/fd"))
		cmd := s.command(t, "exec cudactx run sh -c 'echo $$; kill -TERM $$'")
		output, _ := cmd.Output()
		Equal(t, "its ID", string(output), strconv.Itoa(cmd.Process.Pid)+"\n")
		Equal(t, "its end", cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGTERM)
	})
}

func TestRunPassesOnEverythingAfterTheProgram(t *testing.T) {
	s := newShell(t)
	Place(t, []byte("#!/bin/sh\nprintf '<%s>' \"$@\"\n"), s.dir, "help")
	for _, before := range []string{"run", "run --", "run --quiet", "run --sync block --"} {
		Equal(t, before, s.run(t, "cudactx "+before+" help --help -h --sync x -- '' __complete -test.v"),
			"<--help><-h><--sync><x><--><><__complete><-test.v> => 0")
	}
}
