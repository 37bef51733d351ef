package exporter

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/printable"
	"github.com/cudactx/cudactx/internal/promtext"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// A label holds at most maxLabel characters of a command line or of the modes, and at most maxGPUsInLabel GPUs.
const maxLabel, maxGPUsInLabel = 200, 8

// series is one line of a metric for a process: its labels beyond the PID, and its value.
type series struct {
	labels promtext.Labels
	value  float64
}

// processMetrics are the metrics that each process has. Their names follow the prefix cudactx_process_.
var processMetrics = []struct {
	name, help string
	of         func(live.Process) []series
}{
	{"info", "A process that has loaded the CUDA driver, with its program, mode and owner.", func(p live.Process) []series {
		labels := promtext.Label("command", printable.CommandLine(p.Command, maxLabel)) +
			promtext.Label("mode", printable.Cut(counters.ModeText(p.Devices), maxLabel))
		var uuids []string
		for _, d := range p.Devices[:min(len(p.Devices), maxGPUsInLabel)] {
			uuids = append(uuids, d.UUID)
		}
		gpus := strings.Join(uuids, ",")
		return []series{{labels + ownerAndRankLabels(p) + promtext.Label("gpus", gpus) + promtext.Label("queries", p.Queries.String()), 1}}
	}},
	{"waiting_seconds", "How long the oldest wait under way has lasted.", func(p live.Process) []series {
		if p.Totals == nil {
			return nil
		}
		return []series{{ownerAndRankLabels(p), p.Waiting.Seconds()}}
	}},
	{"state", "1 for the state that the process was in during the sample, and 0 for the others.", func(p live.Process) (all []series) {
		for _, state := range counters.States {
			s := series{labels: promtext.Label("state", string(state))}
			if state == p.State {
				s.value = 1
			}
			all = append(all, s)
		}
		return all
	}},
	{"cpu_cores", "CPU used during the sample.", func(p live.Process) []series { return []series{{value: p.Activity.CPU}} }},
	{"saved_cores", "Time asleep that would have been spent spinning, during the sample.", counted(func(p live.Process) float64 { return p.Saved })},
	{"waits_per_second", "Waits during the sample.", counted(func(p live.Process) float64 { return p.Activity.WaitsPerSecond })},
	{"cpu_seconds_total", "CPU time of all threads.", func(p live.Process) []series { return []series{{value: p.CPUTime.Seconds()}} }},
	{"waits_total", "Waits for the GPU.", byKind(func(w counters.Waits) float64 { return float64(w.Count) })},
	{"asleep_seconds_total", "Time that the shim slept in waits, less the CPU time of waking.", byKind(func(w counters.Waits) float64 { return w.Asleep.Seconds() })},
	{"polling_seconds_total", "Time that the shim polled in waits.", byKind(func(w counters.Waits) float64 { return w.Polling.Seconds() })},
	{"in_driver_seconds_total", "Time in waits that the mode leaves to the driver.", counted(func(p live.Process) float64 { return p.Totals.InDriver.Seconds() })},
	{"queries_total", "The program's own queries that found work unfinished.", counted(func(p live.Process) float64 { return float64(p.Totals.Queries) })},
}

// counted makes the series of a figure that only a process with counters has.
func counted(figure func(live.Process) float64) func(live.Process) []series {
	return func(p live.Process) []series {
		if p.Totals == nil {
			return nil
		}
		return []series{{value: figure(p)}}
	}
}

// byKind makes the series of a figure that a process with counters has for each kind of wait.
func byKind(figure func(counters.Waits) float64) func(live.Process) []series {
	return func(p live.Process) (all []series) {
		if p.Totals == nil {
			return nil
		}
		for kind := range counters.Kinds {
			all = append(all, series{promtext.Label("kind", kind.String()), figure(p.Totals.ByKind[kind])})
		}
		return all
	}
}

// ownerLabels returns the labels user and job_id. Prometheus keeps the name job for itself.
func ownerLabels(o live.Owner) promtext.Labels {
	return promtext.Label("user", o.User) + promtext.Label("job_id", o.Job)
}

func ownerAndRankLabels(p live.Process) promtext.Labels {
	rank := ""
	if p.Rank != nil {
		rank = strconv.Itoa(*p.Rank)
	}
	return ownerLabels(p.Owner) + promtext.Label("rank", rank)
}

// WriteSnapshot writes a snapshot in Prometheus's text format. Of a command line it gives
// only the [live.ShortCommand], unless fullCommand is set. The writer must keep any error for its owner.
func WriteSnapshot(out io.Writer, s *live.Snapshot, fullCommand bool) {
	writeNodeMetrics(out, s)
	writeProcessMetrics(out, s.Processes, fullCommand)
}

// writeNodeMetrics writes the metrics that name no user, job or process.
func writeNodeMetrics(out io.Writer, s *live.Snapshot) {
	promtext.Single(out, "cudactx_saved_cores", "Cores saved in all, during the sample.", s.Saved)
	var longest time.Duration
	inState := map[counters.State]float64{}
	for _, p := range s.Processes {
		if longest = max(longest, p.Waiting); !p.Helper {
			inState[p.State]++
		}
	}
	promtext.Single(out, "cudactx_longest_wait_seconds", "How long the oldest wait under way in any process has lasted.", longest.Seconds())
	promtext.Declare(out, "cudactx_processes", "Processes in each state, without data loaders and launchers.")
	for _, state := range counters.States {
		promtext.Series(out, "cudactx_processes", promtext.Label("state", string(state)), inState[state])
	}
	writeUnseenMetrics(out, s.Unseen)
}

// writeProcessMetrics writes the metrics that each process has.
func writeProcessMetrics(out io.Writer, processes []live.Process, fullCommand bool) {
	if !fullCommand {
		processes = slices.Clone(processes)
		for i, p := range processes {
			processes[i].Command = live.ShortCommand(p.Command)
		}
	}
	for _, metric := range processMetrics {
		name := "cudactx_process_" + metric.name
		promtext.Declare(out, name, metric.help)
		for _, p := range processes {
			for _, line := range metric.of(p) {
				promtext.Series(out, name, promtext.Label("pid", strconv.Itoa(int(p.PID)))+line.labels, line.value)
			}
		}
	}
}

func writeUnseenMetrics(out io.Writer, u live.Unseen) {
	promtext.Single(out, "cudactx_refused_processes", "Processes that cudactx may not inspect, which may or may not use a GPU.", float64(u.Refused))
	promtext.Flag(out, "cudactx_processes_hidden", "1 if /proc is mounted with hidepid, so that some processes cannot even be counted.", u.Hidden)
	promtext.Single(out, "cudactx_unreadable_processes", "Processes that gave no answer in time, or one that made no sense.", float64(u.Unreadable))
	for _, sentence := range u.Sentences() { // as comments, since the help must be the same on every node
		fmt.Fprintln(out, "#", sentence)
	}
}
