package exporter

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/promtext"
)

const (
	// maxUsers, maxJobs and maxProcesses bound the series, since a job chooses how many processes it has and what they claim to be.
	maxUsers, maxJobs, maxProcesses = 2000, 2000, 1000
	// otherUsers takes the savings of the users beyond maxUsers, and allUsers those of all where
	// none may be named. No name of a user has a colon.
	otherUsers, allUsers = ":others", ":all"
	// jobRetention is how long a job's total is served after its end, so that several scrapes get the last value.
	jobRetention = 5 * time.Minute
)

// totals is the core-seconds saved since the exporter started. None ever falls.
type totals struct {
	byUser map[string]float64
	byJob  map[live.Owner]jobTotal
}

type jobTotal struct {
	saved    float64
	lastSeen time.Time
}

func newTotals() *totals {
	return &totals{byUser: map[string]float64{}, byJob: map[live.Owner]jobTotal{}}
}

// add takes in what one scan found.
func (t *totals) add(s *live.Snapshot, now time.Time) {
	// A series begins as soon as the driver is loaded, since Prometheus does not count what it holds at its first scrape.
	for _, p := range s.Processes {
		t.credit(p.Owner, 0, now)
	}
	for owner, cores := range s.SavedBy {
		t.credit(owner, cores*s.Length.Seconds(), now)
	}
	maps.DeleteFunc(t.byJob, func(_ live.Owner, job jobTotal) bool { return now.Sub(job.lastSeen) > jobRetention })
	if excess := len(t.byJob) - maxJobs; excess > 0 {
		// Those that ended first go first, and then those that have saved least.
		evictionOrder := func(a, b live.Owner) int {
			return cmp.Or(t.byJob[a].lastSeen.Compare(t.byJob[b].lastSeen), cmp.Compare(t.byJob[a].saved, t.byJob[b].saved))
		}
		for _, owner := range slices.SortedFunc(maps.Keys(t.byJob), evictionOrder)[:excess] {
			delete(t.byJob, owner)
		}
	}
}

func (t *totals) credit(owner live.Owner, saved float64, now time.Time) {
	user := owner.User
	if _, known := t.byUser[user]; !known && len(t.byUser) >= maxUsers {
		user = otherUsers
	}
	t.byUser[user] += saved
	if owner.Job != "" {
		t.byJob[owner] = jobTotal{t.byJob[owner].saved + saved, now}
	}
}

func (t *totals) clone() *totals { return &totals{maps.Clone(t.byUser), maps.Clone(t.byJob)} }

// anonymous returns the totals with all users as one, and no job.
func (t *totals) anonymous() *totals {
	var all float64
	for _, user := range slices.Sorted(maps.Keys(t.byUser)) { // in one order, or rounding could make the sum fall
		all += t.byUser[user]
	}
	return &totals{byUser: map[string]float64{allUsers: all}}
}

// write writes the totals. It gives the jobs a metric of their own, so that a sum over either counts nothing twice.
func (t *totals) write(out io.Writer) {
	const byUser, byJob = "cudactx_saved_core_seconds_total", "cudactx_job_saved_core_seconds_total"
	promtext.Declare(out, byUser, "CPU time that a user's processes would have spent spinning, since the exporter started.")
	for _, user := range slices.Sorted(maps.Keys(t.byUser)) {
		promtext.Series(out, byUser, promtext.Label("user", user), t.byUser[user])
	}
	promtext.Declare(out, byJob, "The same for each job, until some minutes after its end.")
	for _, owner := range slices.SortedFunc(maps.Keys(t.byJob), live.Owner.Compare) {
		promtext.Series(out, byJob, ownerLabels(owner), t.byJob[owner].saved)
	}
}
