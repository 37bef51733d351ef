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
	User           string             `json:"user"`
	JobID          string             `json:"job_id,omitempty"`
	Rank           *int               `json:"rank,omitempty"`
	Command        []string           `json:"command"`
	State          counters.State     `json:"state"`
	Advice         string             `json:"advice,omitempty"`
	Mode           string             `json:"mode,omitempty"`
	Queries        string             `json:"queries,omitempty"`
	Devices        []deviceModeReport `json:"devices,omitempty"`
	CPU            float64            `json:"cpu_percent"`
	Saved          float64            `json:"saved_percent"`
	WaitsPerSecond float64            `json:"waits_per_second"`
	Waiting        *float64           `json:"waiting_seconds,omitempty"`
	Hot            *hotReport         `json:"hot,omitempty"`
	CPUSeconds     float64            `json:"cpu_seconds"`
	Totals         *totalsReport      `json:"totals,omitempty"`
}

type deviceModeReport struct {
	Ordinal      int        `json:"ordinal"`
	Mode         flags.Mode `json:"mode"`
	OwnMode      flags.Mode `json:"own_mode"`
	UUID         string     `json:"uuid,omitempty"`
	ProgramChose bool       `json:"program_chose,omitempty"`
}

type hotReport struct {
	Threads []threadReport `json:"threads"`
	Advice  string         `json:"advice"`
}

type threadReport struct {
	ID   live.PID `json:"id"`
	Name string   `json:"name"`
	CPU  float64  `json:"cpu_percent"`
}

type groupReport struct {
	User      string  `json:"user"`
	JobID     string  `json:"job_id,omitempty"`
	Processes int     `json:"processes"`
	CPU       float64 `json:"cpu_percent"`
	Saved     float64 `json:"saved_percent"`
	Waiting   float64 `json:"waiting_seconds"`
}

// unseenReport counts what could not be inspected. The report's warnings say what to do about it.
type unseenReport struct {
	Refused    int  `json:"refused"`
	Unreadable int  `json:"unreadable"`
	Hidden     bool `json:"hidden"`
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
func describeSnapshot(snapshot *live.Snapshot, by live.Grouping, err error) *report {
	r := newReport("ps")
	r.Error = describeError(err)
	if snapshot == nil {
		return &r
	}
	saved := bench.Rounded(snapshot.Saved)
	r.Processes, r.CoresSaved = []processReport{}, &saved
	for _, p := range snapshot.Processes {
		r.Processes = append(r.Processes, describeProcess(p))
	}
	u := snapshot.Unseen
	r.Unseen, r.Warnings = &unseenReport{u.Refused, u.Unreadable, u.Hidden}, u.Sentences()
	if by != "" {
		r.Groups = []groupReport{}
		for _, g := range snapshot.Groups(by) {
			r.Groups = append(r.Groups, groupReport{g.User, g.Job, g.Processes, bench.Rounded(100 * g.CPU), bench.Rounded(100 * g.Saved), g.Waiting.Seconds()})
		}
	}
	return &r
}

func describeProcess(p live.Process) processReport {
	r := processReport{
		PID: p.PID, Command: p.Command, State: p.State, Advice: advice(p), Mode: counters.ModeText(p.Devices),
		User: p.User, JobID: p.Job, Rank: p.Rank, Queries: p.Queries.String(),
		CPU: bench.Rounded(100 * p.Activity.CPU), Saved: bench.Rounded(100 * p.Saved),
		WaitsPerSecond: bench.Rounded(p.Activity.WaitsPerSecond), CPUSeconds: bench.Rounded(p.CPUTime.Seconds()),
	}
	for _, d := range p.Devices {
		r.Devices = append(r.Devices, deviceModeReport{d.Ordinal, d.Mode, d.Own, d.UUID, d.ProgramChose})
	}
	if p.Hot != nil {
		r.Hot = &hotReport{Advice: hotAdvice(p.Hot.Suspect)}
		for _, t := range p.Hot.Threads {
			r.Hot.Threads = append(r.Hot.Threads, threadReport{t.ID, t.Name, bench.Rounded(100 * t.CPU)})
		}
	}
	if p.Totals == nil {
		return r
	}
	all, waiting := p.Totals.All(), p.Waiting.Seconds()
	r.Waiting = &waiting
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
