package exporter

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/promtext"
)

// findings is what the exporter knows after its latest scan that succeeded.
type findings struct {
	snapshot  *live.Snapshot
	totals    *totals
	scannedAt time.Time
}

// view is how much of the findings is served.
type view struct {
	// anonymous leaves out all that names a user, a job or a process.
	anonymous   bool
	fullCommand bool
}

// metricsText returns all that is served. There are no findings if no scan has succeeded yet.
func metricsText(f *findings, failedScans int, v view) []byte {
	var out bytes.Buffer
	promtext.Single(&out, "cudactx_scan_failures_total", "Scans that failed. The exporter's log has the causes.", float64(failedScans))
	if f == nil {
		return out.Bytes()
	}
	promtext.Single(&out, "cudactx_last_scan_timestamp_seconds", "When the exporter last finished a scan.", float64(f.scannedAt.UnixMilli())/1e3)
	promtext.Flag(&out, "cudactx_anonymous", "1 if no user, job or process is named, because /proc is mounted with hidepid; see --ignore-hidepid.", v.anonymous)
	writeNodeMetrics(&out, f.snapshot)
	if v.anonymous {
		f.totals.anonymous().write(&out)
		return out.Bytes()
	}
	f.totals.write(&out)
	shown := fairSelection(f.snapshot.Processes)
	writeProcessMetrics(&out, shown, v.fullCommand)
	promtext.Single(&out, "cudactx_omitted_processes", "Processes that are too many to have series of their own. The totals include them.",
		float64(len(f.snapshot.Processes)-len(shown)))
	return out.Bytes()
}

// fairSelection returns at most maxProcesses. Users take turns, so that none can crowd out another, and helpers come last.
func fairSelection(all []live.Process) []live.Process {
	if len(all) <= maxProcesses {
		return all
	}
	turn, taken := map[live.PID]int{}, map[string]int{}
	for _, p := range all {
		if p.Helper {
			turn[p.PID] = len(all)
		} else {
			turn[p.PID] = taken[p.User]
			taken[p.User]++
		}
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b live.Process) int { return cmp.Compare(turn[a.PID], turn[b.PID]) })[:maxProcesses]
}
