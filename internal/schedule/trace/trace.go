// Package trace reads the files in testdata, which describe series of waits on a
// made-up host, and replays them through package schedule. It is for tests.
//
// A file has one trace after another. Empty lines and those that start with # are ignored.
//
//	trace NAME                     begins one, in style adaptive, with nothing learnt
//	style block                    changes its style
//	host FIXED DIVISOR MOST        a sleep ends late by FIXED and 1/DIVISOR of its length, up to MOST
//	run N LENGTHS                  waits N times; LENGTHS is as for "cudactx bench --durations"
//	run N LENGTHS LATE POLL SLEEPS the same, with limits on the 90th percentile of lateness
//	                               and on the mean time polled and number of sleeps
package trace

import (
	"embed"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/schedule"
	. "github.com/cudactx/cudactx/internal/testbed"
)

//go:embed testdata/*.trace
var files embed.FS

// QueryTime is how long a query takes.
const QueryTime = 500 * time.Nanosecond

// Host is how late a machine's sleeps end.
type Host struct{ Fixed, Divisor, Most time.Duration }

func (h Host) lateness(sleep time.Duration) time.Duration {
	return h.Fixed + min(sleep/h.Divisor, h.Most)
}

// Typical wakes short sleeps promptly and long ones late.
var Typical = Host{5 * time.Microsecond, 8, 200 * time.Microsecond}

// Trace is a series of waits for one kind of work.
type Trace struct {
	Name  string
	Style schedule.Style
	Host  Host
	Runs  []Run
}

// Run is some waits, and a limit on their summary unless that is zero.
type Run struct {
	Line    string
	Lengths []time.Duration
	Limit   Outcome
}

// Outcome is what one wait cost, or a summary of several.
type Outcome struct {
	Late, Polled time.Duration
	Sleeps       int
}

// All returns the traces of every file.
func All(t testing.TB) (traces []Trace) {
	for _, name := range Must(fs.Glob(files, "testdata/*.trace"))(t) {
		for line := range strings.Lines(string(Must(files.ReadFile(name))(t))) {
			words := strings.Fields(line)
			if len(words) > 0 && words[0] == "trace" {
				traces = append(traces, Trace{Name: strings.Join(words[1:], " "), Host: Typical})
			} else if len(words) > 0 && words[0] != "#" {
				traces[len(traces)-1].add(t, words)
			}
		}
	}
	return traces
}

func (tr *Trace) add(t testing.TB, words []string) {
	number := func(i int) int { return Must(strconv.Atoi(words[i]))(t) }
	length := func(i int) time.Duration { return Must(time.ParseDuration(words[i]))(t) }
	switch line := strings.Join(words, " "); {
	case line == "style block":
		tr.Style = schedule.Block
	case words[0] == "host" && len(words) == 4:
		tr.Host = Host{length(1), time.Duration(number(2)), length(3)}
	case words[0] == "run" && (len(words) == 3 || len(words) == 6):
		run := Run{Line: line, Lengths: make([]time.Duration, number(1))}
		workload, random := Must(bench.ParseWorkload(words[2]))(t), rand.New(rand.NewPCG(uint64(len(tr.Runs)), 0))
		for i := range run.Lengths {
			_, run.Lengths[i] = workload.Draw(i, random)
		}
		if len(words) == 6 {
			run.Limit = Outcome{Late: length(3), Polled: length(4), Sleeps: number(5)}
		}
		tr.Runs = append(tr.Runs, run)
	default:
		t.Fatalf("trace %s: cannot read %q", tr.Name, line)
	}
}

// Player keeps what is learnt from wait to wait.
type Player struct {
	Host     Host
	HostWork time.Duration // from the end of one wait to the next mark
	History  schedule.History
	pace     schedule.Pace
	lateness schedule.Lateness
}

// Play lets time pass as the schedule says, from start until a query finds that the
// work's length has passed.
func (p *Player) Play(w schedule.Wait, start, length time.Duration, size schedule.Size) (o Outcome) {
	now := start
	w.Pace = p.pace.Later(p.HostWork)
	for ; now < length; now += QueryTime {
		w.Busy(now)
		step := w.KeepWarm(now+QueryTime, w.Next(now+QueryTime, &p.lateness))
		if step.Sleep > 0 {
			p.lateness.Observe(step, p.Host.lateness(step.Sleep))
			now += step.Sleep + p.Host.lateness(step.Sleep)
			o.Sleeps++
		} else {
			o.Polled += QueryTime
		}
	}
	p.History.Observe(w.Done(now+QueryTime), size)
	p.pace = w.PaceAfter(now + QueryTime).Later(now + QueryTime)
	o.Late = now + QueryTime - length
	return o
}

// Replay returns the outcome of each wait, run by run.
func (tr Trace) Replay() [][]Outcome {
	player, all := Player{Host: tr.Host}, make([][]Outcome, len(tr.Runs))
	for i, run := range tr.Runs {
		for _, length := range run.Lengths {
			all[i] = append(all[i], player.Play(schedule.Wait{Style: tr.Style, Window: player.History.Expect()}, 0, length, 0))
		}
	}
	return all
}

// Within fails the test if the summary of the outcomes exceeds a limit that is not zero.
func Within(t testing.TB, what string, outcomes []Outcome, limit Outcome) {
	t.Helper()
	var sum Outcome
	late := make([]time.Duration, len(outcomes))
	for i, o := range outcomes {
		late[i], sum.Polled, sum.Sleeps = o.Late, sum.Polled+o.Polled, sum.Sleeps+o.Sleeps
	}
	slices.Sort(late)
	got := Outcome{Late: late[len(late)*9/10], Polled: sum.Polled / time.Duration(len(late)), Sleeps: (sum.Sleeps + len(late)/2) / len(late)}
	if limit != (Outcome{}) && (got.Late > limit.Late || got.Polled > limit.Polled || got.Sleeps > limit.Sleeps) {
		t.Errorf("%s: %v; the limit is %v", what, got, limit)
	}
}

func (o Outcome) String() string {
	return fmt.Sprintf("%v late, %v polled, %d sleeps", o.Late, o.Polled, o.Sleeps)
}
