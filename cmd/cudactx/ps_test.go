package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func exampleSnapshot() *live.Snapshot {
	totals := &counters.Totals{Queries: 5, InDriver: time.Second}
	totals.ByKind[counters.Copy] = counters.Waits{Count: 3, Asleep: 2 * time.Second, Polling: time.Millisecond}
	return &live.Snapshot{Saved: 0.9, Processes: []live.Process{
		{
			PID: 7, Command: []string{"serve", "\x1b[2J\t\n"}, State: counters.Sleeping, Saved: 0.9, Totals: totals, CPUTime: 4 * time.Second,
			Activity: counters.Activity{CPU: 0.11, WaitsPerSecond: 640},
			Devices:  []counters.Device{{Ordinal: 1, Own: flags.Adaptive, Mode: flags.Block}},
		},
		{PID: 80, Command: []string{"/opt/venv/bin/a"}, State: counters.Unwrapped, Cause: "Wrap it.", Activity: counters.Activity{CPU: 1}},
		{PID: 900, Command: []string{"b"}, State: counters.Unwrapped, Cause: "Wrap it."},
	}}
}

func TestTheTableOfProcesses(t *testing.T) {
	var out strings.Builder
	psView{}.print(&out, exampleSnapshot())
	Equal(t, "the table", out.String(), `PID  MODE   CPU   WAITS/S  SAVED  STATE      COMMAND
7    block  11%   640      90%    sleeping   serve "\x1b[2J\t\n"
80   -      100%  -        -      unwrapped  a
900  -      0%    -        -      unwrapped  b

unwrapped (80, 900): Wrap it.

Cores saved in all: 0.90
`)
}

func TestTheJSONOfProcesses(t *testing.T) {
	WantText(t, string(Must(json.Marshal(describeSnapshot(exampleSnapshot(), "", nil)))(t)),
		`{"pid":7,"user":"","command":["serve","\u001b[2J\t\n"],"state":"sleeping","mode":"block","devices":[{"ordinal":1,"mode":"block","own_mode":"adaptive"}],`+
			`"cpu_percent":11,"saved_percent":90,"waits_per_second":640,"waiting_seconds":0,"cpu_seconds":4,`+
			`"totals":{"waits":3,"asleep_seconds":2,"polling_seconds":0.001,"in_driver_seconds":1,"queries":5,`,
		`{"kind":"copy","waits":3,"asleep_seconds":2,"polling_seconds":0.001}`, `"advice":"Wrap it."`, `"cores_saved":0.9`)
	WantText(t, string(Must(json.Marshal(describeSnapshot(new(live.Snapshot), "", nil)))(t)), `"processes":[],`, `"cores_saved":0`)
}

func clusterSnapshot() *live.Snapshot {
	const pod = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
	ada, bo := live.Owner{User: "ada", Job: "4242"}, live.Owner{User: "bo", Job: pod}
	worker := func(pid live.PID, owner live.Owner, rank int, waiting time.Duration, last string) live.Process {
		return live.Process{
			PID: pid, Owner: owner, Rank: &rank, State: counters.Sleeping, Saved: 0.9, Waiting: waiting, Totals: new(counters.Totals),
			Command: []string{"/usr/bin/python", "train.py", "--config", "configs/large.yaml", "--seed", last}, Activity: counters.Activity{CPU: 0.1},
			Devices: []counters.Device{{Mode: flags.Adaptive, UUID: "GPU-8f3a0000-1"}, {Ordinal: 1, Mode: flags.Adaptive}},
		}
	}
	s := &live.Snapshot{
		Saved: 2.3, SavedBy: map[live.Owner]float64{ada: 1.8, bo: 0.5}, Unseen: live.Unseen{Refused: 2, Hint: "be root"},
		Processes: []live.Process{
			worker(100, ada, 0, time.Millisecond, "1"), worker(101, ada, 1, 754500*time.Millisecond, "1"), worker(200, bo, 0, 0, "2"),
			{PID: 201, Owner: live.Owner{User: "bo"}, Helper: true, Command: []string{"loader"}, Activity: counters.Activity{CPU: 0.5}},
		},
	}
	s.Processes[2].Hot = &live.Hot{Threads: []live.Thread{{ID: 207, Name: "pool\x1b", CPU: 0.99}}, Suspect: live.OpenMP}
	return s
}

func TestTheTableOfACluster(t *testing.T) {
	show := func(view psView) string {
		var out strings.Builder
		view.print(&out, clusterSnapshot())
		return out.String()
	}
	Equal(t, "the table", show(psView{width: 100}), `PID  USER  JOB            RANK  MODE      CPU  SAVED  WAITING  STATE     COMMAND
100  ada   4242           0     adaptive  10%  90%    -        sleeping  python train.py --confi...1
101  ada   4242           1     adaptive  10%  90%    12m34s   sleeping  python train.py --confi...1
200  bo    0f1e2d3c-4...  0     adaptive  10%  90%    -        sleeping  python train.py --confi...2

hot outside its waits (200): "pool\x1b" (207) at 99%. If that is OpenMP's pool, set
  OMP_WAIT_POLICY=passive.
Data loaders, launchers and others that have used no GPU are left out: 1, at 50% CPU in all (201).
You were refused a look into 2 processes, which may or may not use a GPU; be root.

Cores saved in all: 2.30
`)
	WantText(t, show(psView{}), "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0", "GPU-8f3a0000+1")
	WantText(t, show(psView{width: 60, fullCommand: true, showHelpers: true}), "configs/large.yaml --seed 2", "loader")
	for width := 40; width < 180; width++ {
		for _, by := range []live.Grouping{"", live.ByJob} {
			text := show(psView{width: width, by: by})
			for line := range strings.Lines(text) {
				AtMost(t, "the length of "+line, len(line)-1, width)
			}
			if by == "" {
				WantText(t, text, "12m34s", "sleeping", "1\n101 ", "2\n\nhot")
			}
		}
	}
	WantText(t, show(psView{by: live.ByUser}), `USER  PROCESSES  CPU  SAVED  WAITING
ada   2          20%  180%   12m34s
bo    2          60%  50%    -
`)
	WantText(t, string(Must(json.Marshal(describeSnapshot(clusterSnapshot(), live.ByJob, nil)))(t)),
		`"groups":[{"user":"ada","job_id":"4242","processes":2,"cpu_percent":20,"saved_percent":180,"waiting_seconds":754.5},{"user":"bo","processes":1,`,
		`"user":"ada","job_id":"4242","rank":0,`, `"unseen":{"refused":2,`, "be root")
}

func TestTheBusiestLoadersAreNamed(t *testing.T) {
	var loaders []live.Process
	for i, cpu := range []float64{0, 0, 0.2, 0, 0, 1} {
		loaders = append(loaders, live.Process{PID: live.PID(10 + i), Activity: counters.Activity{CPU: cpu}})
	}
	WantText(t, helpersNote(loaders)[0], "6, at 120% CPU in all (15, 12, 10, 11 and 2 more).")
}
