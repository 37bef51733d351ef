package main

// These tests hold what an operator turns on for every job to its promise: it stops none,
// writes nothing into their output, and can be turned off.

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// untouched is what the shell's program prints without the shim.
const untouched = "2 driver 2 driver => 0"

// startsEveryone holds the ways to turn the shim on for a job. Each takes flags, "--" and a program.
var startsEveryone = []string{"cudactx run --quiet", "with-env"}

// withEnv is a script that starts a program as "run" does, but through "env".
const withEnv = `#!/bin/sh
while [ "$1" != -- ]; do flags="$flags $1"; shift; done; shift
variables=$(cudactx env $flags) && eval "$variables" && exec "$@"
`

// wantOfEveryone is want, with each of those ways, and then each of the others given, in the place of START.
func (s shell) wantOfEveryone(t *testing.T, scripts map[string]string, otherStarts ...string) {
	t.Helper()
	for _, start := range slices.Concat(startsEveryone, otherStarts) {
		for script, want := range scripts {
			s.want(t, map[string]string{strings.ReplaceAll(script, "START", start): want})
		}
	}
}

// driverThat returns the variable that leads to a driver which runs some C code as it is loaded.
func driverThat(t *testing.T, code string) string {
	const start = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n__attribute__((constructor)) static void loaded(void) {"
	return "LD_LIBRARY_PATH=" + filepath.Dir(shimtest.BuildDriver(t, Place(t, []byte(start+code+"}"), t.TempDir(), "extra.c")))
}

func (s shell) testQuiet(t *testing.T) {
	Place(t, []byte(strings.Repeat("no library ", 20)), s.dir, "broken/libcuda.so.1")
	Place(t, LibraryBytes(t, Good), s.dir, "cold/libcuda.so.1")
	s.wantOfEveryone(t, map[string]string{
		driverThat(t, "abort();") + " START --sync 0=spin -- echo ran":                                                                 "ran => 0",
		driverThat(t, `puts("exit 1"); fflush(stdout); perror("noise");`) + " START --sync 0=spin -- sh -c 'echo $LD_PRELOAD | wc -w'": "1 => 0",
		"ODD=$(printf 'a\\377') START -- printenv ODD | od -An -b":                                                                     "141 377 012 => 0",
		"START -- ls /proc/self/fd": s.run(t, "ls /proc/self/fd"),

		"START -- program":                          wrapped,
		"START --sync block,1=spin -- program":      "4 shim 1 driver => 0",
		"SYNC=spin START --sync block -- program":   "1 driver 1 driver => 0",
		"SYNC=1=spin START --sync block -- program": "4 shim 1 driver => 0",

		"export SYNC=spin,spin CUDACTX_SYNC=spin,spin; START -- program": "1 driver 1 driver => 0",

		"START --sync 5=spin -- program":                                         untouched,
		"SYNC=0=block START --sync 5=spin -- program":                            untouched,
		"START --sync block,name:Mock=spin -- program":                           wrapped,
		"CUDACTX_CACHE=/dev/null/cache START -- program":                         untouched,
		"CUDACTX_LIBRARY=/none/libcuda.so.1 START --sync 0=spin -- program":      untouched,
		"LD_LIBRARY_PATH=$HOME/broken START --sync 0=spin -- echo ran":           "ran => 0",
		"LD_LIBRARY_PATH=$HOME/cold FAKE_CUINIT=803 START --sync 0=spin -- true": " => 0",
	})
	for _, start := range startsEveryone {
		for value, why := range map[string]string{"blok": `did you mean "block"`, "5=spin": "Mock GPU"} {
			for _, outer := range []string{"", "cudactx run "} {
				output, err := s.command(t, outer+"env CUDACTX_SYNC="+value+" SYNC="+value+" "+start+" --sync block -- program").CombinedOutput()
				Check(t, err)
				notice, rest, _ := strings.Cut(string(output), "\n")
				WantText(t, notice, "runs untouched: CUDACTX_SYNC: ", why)
				Equal(t, "what follows "+notice, rest, "2 driver\n2 driver\n")
			}
		}
	}
	WantText(t, s.run(t, "cudactx run --quiet --sync blok echo ran"), `did you mean "block"`, "=> 2")
	WantText(t, s.run(t, "cudactx run --quiet --strict echo ran"), "give only one", "=> 2")
	WantText(t, s.run(t, "cudactx run --quiet nothing"), "not found", "=> 127")
}

func (s shell) testOffSwitch(t *testing.T) {
	const variables = ` sh -c 'echo "${LD_PRELOAD-unset}" "${CUDACTX_SETTINGS-unset}"'`
	scripts := map[string]string{
		"CUDACTX_DISABLE=1 START -- program":                                          untouched,
		"CUDACTX_DISABLE=True START --sync block -- program":                          untouched,
		"CUDACTX_DISABLE=yes SYNC=blok START -- program":                              untouched,
		"CUDACTX_DISABLE=0 START -- program":                                          wrapped,
		"CUDACTX_DISABLE= START -- program":                                           wrapped,
		"CUDACTX_DISABLE=1 CUDACTX_LIBRARY=/none/libcuda.so.1 START -- program":       untouched,
		"cudactx run env CUDACTX_DISABLE=1 START --" + variables:                      "unset unset => 0",
		"LD_PRELOAD=libm.so.6 cudactx run env CUDACTX_DISABLE=1 START --" + variables: "libm.so.6 unset => 0",
	}
	s.wantOfEveryone(t, scripts, "cudactx run", "cudactx run --strict")
}

// testInherited starts a job in an environment that has a shim already, which must leave one.
func (s shell) testInherited(t *testing.T) {
	const (
		count = ` -- sh -c "program; echo \$LD_PRELOAD | tr : ' ' | wc -w"`
		// An earlier release put a library with the driver's name first on the library path. This one would not load.
		earlier = "mkdir old; echo >old/libcuda.so.1; echo >old/alias.so; ln -s /none old/driver; export LD_LIBRARY_PATH=$PWD/old:$LD_LIBRARY_PATH; "
		named   = "export CUDACTX_SHIM=$PWD/old CUDACTX_LIBRARY=$PWD/old/libcuda.so.1; "
	)
	s.wantOfEveryone(t, map[string]string{
		"cudactx run START" + count: "4 shim 4 shim 1 => 0",
		"cudactx run --sync block,1=spin env CUDACTX_CACHE=second START" + count: "4 shim 1 driver 1 => 0",
		// A second shell has expanded the entry's variable.
		`cudactx run sh -c 'eval "LD_PRELOAD=$LD_PRELOAD"; program; START -- printenv LD_PRELOAD | tr -cd :'`: wrapped,
		// The files are not on this node. The loader says so until the entry is replaced, or removed.
		`CUDACTX_CACHE=gone cudactx run sh -c 'rm -r gone; CUDACTX_CACHE=here START -- sh -c "program 2>&1"' 2>/dev/null`:        wrapped,
		`CUDACTX_CACHE=gone cudactx run sh -c 'rm -r gone; CUDACTX_CACHE=/dev/null/x START -- sh -c "program 2>&1"' 2>/dev/null`: untouched,

		earlier + "START" + count: "4 shim 4 shim 1 => 0",
		earlier + named + "rm old/alias.so; START --sync block,1=spin" + count:           "4 shim 1 driver 1 => 0",
		earlier + named + "ln -sf $DRIVER old/driver; START -- printenv CUDACTX_LIBRARY": s.driver + " => 0",
		earlier + named + "START -- printenv CUDACTX_SHIM CUDACTX_LIBRARY":               " => 1",
	}, "cudactx run")
}
