package live

import (
	"fmt"
	"io"
	"strings"

	"github.com/cudactx/cudactx/internal/printable"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// maxLabel is how many characters of a command line go into its label.
const maxLabel = 200

// series is one line of a metric for a process: its labels beyond the PID, and its value.
type series struct {
	labels string
	value  float64
}

// processMetrics are those that each process has, after the prefix cudactx_process_.
// One whose name ends in _total is a counter, and the others are gauges.
var processMetrics = []struct {
	name, help string
	of         func(Process) []series
}{
	{"info", "A process that has loaded the CUDA driver, with its command line and mode.", func(p Process) []series {
		return []series{{label("command", printable.CommandLine(p.Command, maxLabel)) + label("mode", counters.ModeText(p.Devices)), 1}}
	}},
	{"state", "1 for the state that the process was in during the sample, and 0 for the others.", func(p Process) (all []series) {
		for _, state := range counters.States {
			s := series{labels: label("state", string(state))}
			if state == p.State {
				s.value = 1
			}
			all = append(all, s)
		}
		return all
	}},
	{"cpu_cores", "CPU used during the sample.", func(p Process) []series { return []series{{value: p.Activity.CPU}} }},
	{"saved_cores", "Time asleep that would have been spent spinning, during the sample.", counted(func(p Process) float64 { return p.Saved })},
	{"waits_per_second", "Waits during the sample.", counted(func(p Process) float64 { return p.Activity.WaitsPerSecond })},
	{"cpu_seconds_total", "CPU time of all threads.", func(p Process) []series { return []series{{value: p.CPUTime.Seconds()}} }},
	{"waits_total", "Waits for the GPU.", byKind(func(w counters.Waits) float64 { return float64(w.Count) })},
	{"asleep_seconds_total", "Time that the shim slept in waits, less the CPU time of waking.", byKind(func(w counters.Waits) float64 { return w.Asleep.Seconds() })},
	{"polling_seconds_total", "Time that the shim polled in waits.", byKind(func(w counters.Waits) float64 { return w.Polling.Seconds() })},
	{"in_driver_seconds_total", "Time in waits that the mode leaves to the driver.", counted(func(p Process) float64 { return p.Totals.InDriver.Seconds() })},
	{"queries_total", "The program's own queries that found work unfinished.", counted(func(p Process) float64 { return float64(p.Totals.Queries) })},
}

// counted is for a figure that only a process with counters has.
func counted(figure func(Process) float64) func(Process) []series {
	return func(p Process) []series {
		if p.Totals == nil {
			return nil
		}
		return []series{{value: figure(p)}}
	}
}

// byKind is for a figure that a process with counters has for each kind of wait.
func byKind(figure func(counters.Waits) float64) func(Process) []series {
	return func(p Process) (all []series) {
		if p.Totals == nil {
			return nil
		}
		for kind := range counters.Kinds {
			all = append(all, series{label("kind", kind.String()), figure(p.Totals.ByKind[kind])})
		}
		return all
	}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// label returns one with a comma before it. The value must be valid UTF-8 without line ends.
func label(name, value string) string { return "," + name + `="` + labelEscaper.Replace(value) + `"` }

// WritePrometheus writes the snapshot in Prometheus's text format, without timestamps, as
// node_exporter wants its text files. The writer must keep any error for its owner.
func (s *Snapshot) WritePrometheus(out io.Writer) {
	declare := func(name, help string) {
		kind := "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	declare("cudactx_saved_cores", "Cores saved in all, during the sample.")
	fmt.Fprintf(out, "cudactx_saved_cores %g\n", s.Saved)
	for _, metric := range processMetrics {
		name := "cudactx_process_" + metric.name
		declare(name, metric.help)
		for _, p := range s.Processes {
			for _, line := range metric.of(p) {
				fmt.Fprintf(out, "%s{pid=\"%d\"%s} %g\n", name, p.PID, line.labels, line.value)
			}
		}
	}
}
