package main

// These tests start programs under "run" in the conditions of containers and clusters.

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// wrapped is what the shell's program prints under the shim.
const wrapped = "4 shim 4 shim => 0"

// want runs each script in a directory of its own, and compares all that it prints.
func (s shell) want(t *testing.T, scripts map[string]string) {
	t.Helper()
	for script, want := range scripts {
		Equal(t, script, s.run(t, "cd $(mktemp -d); chmod 755 .; "+script), want)
	}
}

// wantAside checks that run says why in one line and runs the program untouched, and that
// with --strict it exits instead. The script has RUN where those commands go.
func (s shell) wantAside(t *testing.T, script, why, strictCode string) {
	t.Helper()
	output, _ := s.command(t, strings.ReplaceAll(script, "RUN", "cudactx run")+` sh -c 'echo $LD_PRELOAD$CUDACTX_SETTINGS | wc -w'`).CombinedOutput()
	notice, rest, _ := strings.Cut(string(output), "\n")
	WantText(t, notice, `cudactx: "sh" runs untouched: `, why)
	Equal(t, script+": what follows the notice", rest, "0\n")

	missing := s.run(t, strings.ReplaceAll(script, "RUN", "cudactx run")+" nothing")
	wantExitCode(t, script+" with a missing program", missing, "127")
	WantNoText(t, missing, "untouched")

	strict := s.run(t, strings.ReplaceAll(script, "RUN", "cudactx run --strict")+" echo ran")
	wantExitCode(t, script+" with --strict", strict, strictCode)
	WantNoText(t, strict, "ran =>")
}

func (s shell) testSteppingAside(t *testing.T) {
	Place(t, []byte(strings.Repeat("no library ", 20)), s.dir, "broken/libcuda.so.1")
	Place(t, LibraryBytes(t, Good), s.dir, "cold/libcuda.so.1")
	Place(t, LibraryBytes(t, Good)[:2000], s.dir, "short/libcuda.so.1")
	s.wantAside(t, "LD_LIBRARY_PATH=$HOME/short RUN --sync 0=spin", "asked the driver for its devices failed", "1")
	s.wantAside(t, "CUDACTX_LIBRARY=/none/libcuda.so.1 RUN --sync 0=spin", "no CUDA driver", "3")
	s.wantAside(t, "CUDACTX_LIBRARY=$HOME/broken/libcuda.so.1 RUN --sync 0=spin", "invalid ELF header", "1")
	s.wantAside(t, "LD_LIBRARY_PATH=$HOME/cold FAKE_CUINIT=803 RUN --sync 0=spin", "(803)", "1")
	s.wantAside(t, "LD_LIBRARY_PATH=$HOME/cold FAKE_CUINIT=100 RUN --sync 0=spin", "no CUDA driver or GPU", "3")
	for _, odd := range []string{"a b", "a:b", "$LIB"} {
		s.wantAside(t, "CUDACTX_CACHE=$HOME/'"+odd+"' RUN", "LD_PRELOAD cannot hold", "1")
	}
	s.wantAside(t, "CUDACTX_CACHE=/dev/null/cache RUN", `CUDACTX_CACHE is "/dev/null/cache"`, "1")
	WantText(t, s.run(t, "CUDACTX_LIBRARY=/none/libcuda.so.1 SYNC=blok cudactx run echo ran"), `did you mean "block"`, "=> 2")
}

func (s shell) testArguments(t *testing.T) {
	Place(t, []byte("#!/bin/sh\necho spin \"$@\"\n"), s.dir, "spin")
	s.want(t, map[string]string{
		"cudactx run --sync adaptive --sync 0=spin program":                              "1 driver 4 shim => 0",
		"cudactx run --sync 0=spin --sync block program":                                 wrapped,
		"cudactx info --sync block --sync 0=spin | grep Policy":                          "Policy: block,0=spin => 0",
		"cudactx check --simulate 2 --device 0,1, >/dev/null":                            " => 0",
		"cudactx run echo checkout -- file":                                              "checkout -- file => 0",
		"cudactx run spin -- file":                                                       "spin -- file => 0",
		"cudactx run --report true":                                                      " => 0",
		"cudactx run --report -- true -- file":                                           " => 0",
		"SYNC='\"CU_CTX_SCHED_SPIN\" # fast' cudactx run sh -c 'echo \"$CUDACTX_SYNC\"'": "spin => 0",
	})
	for script, parts := range map[string][]string{
		"cudactx run block -- program":                       {`cudactx run --sync "block" -- PROGRAM`, "=> 2"},
		"cudactx run --sync block 0=spin -- program":         {`"0=spin" is a policy`, "=> 2"},
		"cudactx run adaptive --report program":              {`"adaptive" is a policy`, "=> 2"},
		"cudactx run --report true -- program":               {"--report takes no value", "=> 2"},
		"cudactx run --strict False --sync block -- program": {"--strict takes no value", "=> 2"},
		"cudactx run -- NAME=value program":                  {`put "env" before it`, "=> 127"},
		"cudactx run --sync 'name:.*Mock.*=spin' true":       {"regular expression", "name:*Mock*", "=> 0"},
	} {
		WantText(t, s.run(t, script), parts...)
	}
}

func (s shell) testPolicyInsideTheWrapper(t *testing.T) {
	s.want(t, map[string]string{
		"cudactx run env CUDACTX_SYNC=keep program":                     "2 driver 2 driver => 0",
		"cudactx run --sync block,1=auto env CUDACTX_SYNC=spin program": "1 driver 1 driver => 0",
		"SYNC=spin cudactx run env CUDACTX_SYNC= program":               "1 driver 1 driver => 0",
		"SYNC=block,1=spin cudactx run program":                         "4 shim 1 driver => 0",
	})
	WantText(t, s.run(t, "cudactx run env CUDACTX_SYNC=0=spin program"), "cudactx run", wrapped)
}

// testWhichDriver holds run to leaving the choice of the driver to the program.
func (s shell) testWhichDriver(t *testing.T) {
	// install DIR RELEASE lays out a driver as its package does. which prints the one that a program gets.
	const functions = `install() { mkdir -p $1; rm -f $1/*; cp $DRIVER $1/libcuda.so.$2; ln -s libcuda.so.$2 $1/libcuda.so.1; }
		which() { LD_PRELOAD="$LD_PRELOAD libcuda.so.1" grep -o -m1 'libcuda\.so\.[0-9][0-9][0-9]' /proc/self/maps; program; }
	`
	Place(t, []byte(functions), s.dir, "functions")
	older := shimtest.BuildDriver(t, "-DOLD")
	const host = ". $HOME/functions; install host 580; export LD_LIBRARY_PATH=$PWD/host; "
	job := func(script string) string { return " sh -c '. $HOME/functions; " + script + "'" }
	s.want(t, map[string]string{
		// An upgrade under a parent that lives on, and a node whose release lacks some calls.
		host + "cudactx run" + job("install host 590; which"):                                      "libcuda.so.590 " + wrapped,
		host + "cudactx run" + job("DRIVER="+older+" install host 470; "+s.program+" dlsym modes"): wrapped,
		// An entry point that sets up a compatibility driver.
		host + "LD_LIBRARY_PATH=$PWD/compat:$PWD/host cudactx run" + job("install compat 595; which"):                         "libcuda.so.595 " + wrapped,
		host + "cudactx run" + job("install compat 595; LD_LIBRARY_PATH=$PWD/compat:$LD_LIBRARY_PATH which"):                  "libcuda.so.595 " + wrapped,
		host + "LD_LIBRARY_PATH= cudactx run" + job("install compat 595; LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$PWD/compat which"): "libcuda.so.595 " + wrapped,
		// The environment reaches a node whose driver is elsewhere.
		host + "cudactx run" + job("rm -r host; install other 590; LD_LIBRARY_PATH=$PWD/other which"): "libcuda.so.590 " + wrapped,
		// CUDACTX_LIBRARY is for cudactx's own use.
		host + "install named 595; CUDACTX_LIBRARY=$PWD/named/libcuda.so.1 cudactx run" + job("which"): "libcuda.so.580 " + wrapped,

		host + "LD_LIBRARY_PATH=host cudactx run program":                                wrapped,
		host + "LD_LIBRARY_PATH=host cudactx run --sync block,1=spin program":            "4 shim 1 driver => 0",
		host + "cd host; LD_LIBRARY_PATH=/none: cudactx run --sync block,1=spin program": "4 shim 1 driver => 0",
	})
}

// testLibraryPath has the scripts and builds that an entry of ours on that path would break.
func (s shell) testLibraryPath(t *testing.T) {
	Place(t, []byte("int cuDriverGetVersion(int *);\nint main(void) { int version; return cuDriverGetVersion(&version); }"), s.dir, "main.c")
	const compat = "mkdir compat; cp $DRIVER compat; gcc ~/main.c compat/libcuda.so.1 -Wl,--enable-new-dtags,-rpath,$PWD/compat; "
	s.wantOfEveryone(t, map[string]string{
		"LD_LIBRARY_PATH='a;/b::' START -- printenv LD_LIBRARY_PATH":                                       "a;/b:: => 0",
		"unset LD_LIBRARY_PATH; START -- sh -c 'LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-${DRIVER%/*}} program'": wrapped,
		compat + "unset LD_LIBRARY_PATH; START -- ldd a.out | grep -c compat":                              "1 => 0",
		"START -- sh -c 'gcc ~/main.c -L${LD_LIBRARY_PATH%%:*} -l:libcuda.so.1 && ./a.out'":                " => 0",
	})
}

// testHangingDriver kills run while the driver keeps its child from listing the devices.
func (s shell) testHangingDriver(t *testing.T) {
	hangs := driverThat(t, `FILE *note = fopen("started", "w"); fclose(note); for (;;) pause();`)
	// The pipe stays open for as long as the child lives.
	s.want(t, map[string]string{
		"mkfifo started; (" + hangs + " cudactx run --sync 0=spin true & cat started; kill $!) 7>&1 | timeout 60 cat": " => 0",
	})
}

func (s shell) testCheck(t *testing.T) {
	// The first stage hears of a driver from that one's start-up code.
	unheard := s.onDriver(t, "-nostartfiles")
	unheard.want(t, map[string]string{"cudactx run program": untouched})
	for _, mode := range []string{"keep", "adaptive"} { // under the second, check's own manager loads a shim
		WantText(t, unheard.run(t, "cudactx check --timeout 5m --sync "+mode), "FAILED, it does not join this driver", "change nothing", "=> 1")
	}
}

func (s shell) testSharingLayer(t *testing.T) {
	preload := "export LD_PRELOAD=" + shimtest.Build(t, "layer.so", "-shared", "-fPIC", shimtest.Source(t, "../launch/testdata/layer.c"), "-ldl") + "; "
	WantText(t, s.run(t, preload+"cudactx info"), "layer ", "Driver: "+s.driver+" ", "=> 0")
	s.want(t, map[string]string{
		preload + "cudactx run program | grep -v layer":                                     wrapped,
		preload + "cudactx run " + s.program + " dlsym modes | sort -u":                     "4 shim layer => 0",
		preload + "cudactx run --sync block,0=spin " + s.program + " dlsym modes | sort -u": "1 driver 4 shim layer => 0",
	})
}

// wantExitCode checks the end of what [shell.run] has returned.
func wantExitCode(t *testing.T, what, output, code string) {
	t.Helper()
	if !strings.HasSuffix(output, " => "+code) {
		t.Errorf("%s: got %q, want the exit code %s", what, output, code)
	}
}
