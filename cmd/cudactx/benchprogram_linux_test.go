package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func (s shell) testBench(t *testing.T) {
	s = s.withJobs(t)
	var r report
	const script = `SYNC=spin cudactx bench --runs 2 --json --svg plot.svg -- sh -c 'echo noise; program | head -1 >>log; scenario job waits 50; test -z $CUDACTX_SYNC' '<&>'`
	Check(t, json.Unmarshal(Must(s.command(t, script).Output())(t), &r))
	Equal(t, "the runs", s.run(t, "cat log"), "2 driver 4 driver 4 shim 4 driver 4 shim 2 driver => 0")
	for _, inherited := range []string{"cudactx run --sync spin --", "with-env --", "with-env -- env CUDACTX_DISABLE=1"} {
		turns := inherited + ` cudactx bench --runs 1 -- sh -c 'program | head -1 >>turns' >/dev/null && cat turns`
		s.want(t, map[string]string{turns: "2 driver 4 driver 4 shim => 0"})
	}
	// A scheduler's prolog gives the program a shim of its own, and must leave the untouched turn so.
	s.want(t, map[string]string{`cudactx bench --runs 1 -- with-env -- sh -c 'program >>turns' >/dev/null; head -1 turns`: "2 driver => 0"})
	Equal(t, "intercepted", r.Program.Intercepted, true)
	for _, setup := range r.Program.Setups {
		Above(t, setup.Name+": the shortest time", setup.Wall.Least, 0)
		AtMost(t, setup.Name+": the shortest time", setup.Wall.Least, setup.Wall.Median)
		AtMost(t, setup.Name+": the median", setup.Wall.Median, setup.Wall.Most)
	}
	Check(t, xml.Unmarshal(Must(os.ReadFile(filepath.Join(s.dir, "plot.svg")))(t), new(struct{})))

	// Under nohup the scripts would inherit an ignored SIGHUP. A signal that is caught here reaches them as usual.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for script, parts := range map[string][]string{
		"cudactx bench --runs 1 -- printf 'a\033b'":                                                   {`printf "a\x1bb"`, "untouched", "flag", "adaptive", "No wait was intercepted", "=> 0"},
		"cudactx bench -- sh -c 'echo the cause >&2; exit 7'":                                         {"failed in the setup untouched", "exit status 7", "the cause", "=> 1"},
		"cudactx bench -- nothing":                                                                    {"not found", "=> 1"},
		"cudactx bench --svg . -- program":                                                            {"is a directory", "=> 1"},
		"cudactx bench -- sh -c 'kill -HUP $PPID; sleep 60'":                                          {"=> 130"},
		"trap '' HUP; cudactx bench --runs 1 -- sh -c 'kill -HUP $PPID'":                              {"Runs in each setup: 1", "=> 0"},
		"cudactx bench ./program":                                                                     {"unexpected argument", "put -- before it", "=> 2"},
		"cudactx bench -- A=1 program":                                                                {`put "env" before it`, "=> 1"},
		"echo true >plain; chmod +x plain; cudactx bench --runs 1 -- plain":                           {"Runs in each setup: 1", "=> 0"},
		"cudactx bench --runs 2":                                                                      {"--runs does not apply", "=> 2"},
		"cudactx bench --simulate 1 -- program":                                                       {"--simulate does not apply", "=> 2"},
		"CUDACTX_CACHE=/dev/null/cache cudactx bench -- program":                                      {"CUDACTX_CACHE", "=> 1"},
		"LD_LIBRARY_PATH= cudactx bench --runs 1 -- true":                                             {"Runs in each setup: 1", "=> 0"},
		"cudactx bench -- sh -c 'echo >>n; test $(wc -l <n) -lt 5 || { kill -INT $PPID; sleep 60; }'": {"Runs in each setup: 1", "=> 130"},
	} {
		WantText(t, s.run(t, script), parts...)
	}

	// The pipe stays open for as long as a worker lives.
	const deafWorker = `(trap "" TERM; echo >ready; sleep 5; echo survived >&7) & read line <ready`
	for _, then := range []string{"true", `trap "kill -INT $PPID; exit" TERM; kill -INT $PPID; wait`} {
		script := "rm -f ready; mkfifo ready; cudactx bench --runs 1 -- sh -c '" + deafWorker + "; " + then + "' 7>&1 >/dev/null 2>&1"
		WantNoText(t, s.run(t, script), "survived")
	}
}
