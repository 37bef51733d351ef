package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func (s shell) testBench(t *testing.T) {
	var r report
	const script = `SYNC=spin cudactx bench --runs 2 --json --svg plot.svg -- sh -c 'echo noise; program | head -1 >>log; test -z $CUDACTX_SYNC' '<&>'`
	Check(t, json.Unmarshal(Must(s.command(t, script).Output())(t), &r))
	Equal(t, "the runs", s.run(t, "cat log"), "2 driver 4 driver 4 shim 4 driver 4 shim 2 driver => 0")
	Equal(t, "intercepted", r.Program.Intercepted, true)
	for _, setup := range r.Program.Setups {
		Equal(t, setup.Name+" has times", 0 < setup.Wall.Least && setup.Wall.Least <= setup.Wall.Median && setup.Wall.Median <= setup.Wall.Most, true)
	}
	Check(t, xml.Unmarshal(Must(os.ReadFile(filepath.Join(s.dir, "plot.svg")))(t), new(struct{})))

	for script, parts := range map[string][]string{
		"cudactx bench --runs 1 -- printf 'a\033b'":                                                   {`printf "a\x1bb"`, "untouched", "flag", "adaptive", "No wait was intercepted", "=> 0"},
		"cudactx bench -- sh -c 'echo the cause >&2; exit 7'":                                         {"failed in the setup untouched", "exit status 7", "the cause", "=> 1"},
		"cudactx bench -- nothing":                                                                    {"not found", "=> 1"},
		"cudactx bench --svg . -- program":                                                            {"is a directory", "=> 1"},
		"cudactx bench -- sh -c 'kill -HUP $PPID; sleep 60'":                                          {"=> 130"},
		"cudactx bench program":                                                                       {"unexpected argument", "put -- before it", "=> 2"},
		"cudactx bench -- A=1 program":                                                                {`put "env" before it`, "=> 1"},
		"echo true >plain; chmod +x plain; cudactx bench --runs 1 -- plain":                           {"Runs in each setup: 1", "=> 0"},
		"cudactx bench --runs 2":                                                                      {"--runs does not apply", "=> 2"},
		"cudactx bench --simulate 1 -- program":                                                       {"--simulate does not apply", "=> 2"},
		"cudactx run cudactx bench -- program":                                                        {"no program is untouched", "=> 2"},
		"CUDACTX_LIBRARY=/none/libcuda.so.1 cudactx bench -- program":                                 {"=> 3"},
		"cudactx bench -- sh -c 'echo >>n; test $(wc -l <n) -lt 5 || { kill -INT $PPID; sleep 60; }'": {"Runs in each setup: 1", "=> 130"},
	} {
		WantText(t, s.run(t, script), parts...)
	}

	// The pipe stays open for as long as a worker lives.
	const deafWorker = `(trap "" TERM; echo >ready; sleep 5; echo survived >&7) & read line <ready`
	for _, then := range []string{"true", `trap "kill -INT $PPID; exit" TERM; kill -INT $PPID; wait`} {
		script := "rm -f ready; mkfifo ready; cudactx bench --runs 1 -- sh -c '" + deafWorker + "; " + then + "' 7>&1 >/dev/null 2>&1"
		Equal(t, "a worker outlives: "+then, strings.Contains(s.run(t, script), "survived"), false)
	}
}

func TestASetupIsRecommendedOnlyBeyondTheNoise(t *testing.T) {
	setup := func(wall, cpu float64) setupReport {
		return setupReport{Wall: spread{wall, wall - 1, wall + 1}, CPU: spread{cpu, cpu - 1, cpu + 1}}
	}
	for want, c := range map[string]struct {
		runs      int
		flag, run setupReport
	}{
		`adaptive.|"cudactx run" took 90% less CPU time and the same wall time within the noise|alone took 80% less CPU time and 30% more wall`: {3, setup(130, 20), setup(101, 10)},
		`if the CPU is worth more|90% less CPU time and 5% more wall time`:                                                                      {3, setup(130, 20), setup(105, 10)},
		`Leave the program as it is|the same CPU time within the noise`:                                                                         {3, setup(100, 99), setup(100, 98.5)},
		`Set the driver's blocking flag`: {3, setup(100, 5), setup(100, 10)},
		`It takes 3 runs`:                {2, setup(130, 20), setup(101, 10)},
	} {
		p := &programReport{Runs: c.runs, Intercepted: true, Setups: []setupReport{setup(100, 100), c.flag, c.run}}
		WantText(t, recommendSetup(p), strings.Split(want, "|")...)
	}
	flagOnly := &programReport{Runs: 3, Setups: []setupReport{setup(100, 100), setup(100, 20), setup(100, 20)}}
	WantText(t, recommendSetup(flagOnly), `Use "cudactx run"`, "the saving comes from the driver's flag")
}
