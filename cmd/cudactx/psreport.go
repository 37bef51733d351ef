package main

import (
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// processReport is one process in the JSON of ps. Percentages are of one core, during the sample.
type processReport struct {
	PID            live.PID           `json:"pid"`
	Command        []string           `json:"command"`
	State          counters.State     `json:"state"`
	Advice         string             `json:"advice,omitempty"`
	Mode           string             `json:"mode,omitempty"`
	Devices        []deviceModeReport `json:"devices,omitempty"`
	CPU            float64            `json:"cpu_percent"`
	Saved          float64            `json:"saved_percent"`
	WaitsPerSecond float64            `json:"waits_per_second"`
	CPUSeconds     float64            `json:"cpu_seconds"`
	Totals         *totalsReport      `json:"totals,omitempty"`
}

type deviceModeReport struct {
	Ordinal int        `json:"ordinal"`
	Mode    flags.Mode `json:"mode"`
	OwnMode flags.Mode `json:"own_mode"`
}

type totalsReport struct {
	Waits    int64        `json:"waits"`
	Asleep   float64      `json:"asleep_seconds"`
	Polling  float64      `json:"polling_seconds"`
	InDriver float64      `json:"in_driver_seconds"`
	Queries  int64        `json:"queries"`
	Kinds    []kindReport `json:"kinds"`
}

type kindReport struct {
	Kind    string  `json:"kind"`
	Waits   int64   `json:"waits"`
	Asleep  float64 `json:"asleep_seconds"`
	Polling float64 `json:"polling_seconds"`
}

// describeSnapshot takes nil for a sample that failed as a whole.
func describeSnapshot(snapshot *live.Snapshot, err error) *report {
	r := &report{Format: reportFormat, Command: "ps", Version: version(), Error: describeError(err)}
	if snapshot == nil {
		return r
	}
	saved := bench.Rounded(snapshot.Saved)
	r.Processes, r.CoresSaved = []processReport{}, &saved
	for _, p := range snapshot.Processes {
		r.Processes = append(r.Processes, describeProcess(p))
	}
	return r
}

func describeProcess(p live.Process) processReport {
	r := processReport{
		PID: p.PID, Command: p.Command, State: p.State, Advice: p.Advice, Mode: counters.ModeText(p.Devices),
		CPU: bench.Rounded(100 * p.Activity.CPU), Saved: bench.Rounded(100 * p.Saved),
		WaitsPerSecond: bench.Rounded(p.Activity.WaitsPerSecond), CPUSeconds: bench.Rounded(p.CPUTime.Seconds()),
	}
	for _, d := range p.Devices {
		r.Devices = append(r.Devices, deviceModeReport{d.Ordinal, d.Mode, d.Own})
	}
	if p.Totals == nil {
		return r
	}
	all := p.Totals.All()
	r.Totals = &totalsReport{
		Waits: all.Count, Asleep: all.Asleep.Seconds(), Polling: all.Polling.Seconds(),
		InDriver: p.Totals.InDriver.Seconds(), Queries: p.Totals.Queries,
	}
	for kind := range counters.Kinds {
		waits := p.Totals.ByKind[kind]
		r.Totals.Kinds = append(r.Totals.Kinds, kindReport{kind.String(), waits.Count, waits.Asleep.Seconds(), waits.Polling.Seconds()})
	}
	return r
}
