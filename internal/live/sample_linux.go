package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Sample watches processes for the given time. With no PIDs it takes all that the user may
// inspect and that have loaded the driver, and leaves out those that end meanwhile. With
// PIDs, each that cannot be shown is an error, which comes beside the snapshot of the others.
func Sample(ctx context.Context, pids []PID, length time.Duration) (*Snapshot, error) {
	named := len(pids) > 0
	if !named {
		var err error
		if pids, err = idsIn("/proc"); err != nil {
			return nil, err
		}
	}
	var failures []error
	leaveOut := func(pid PID, err error) {
		if named {
			failures = append(failures, pid.failure(err))
		}
	}
	var jobs []*job
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(pids))) {
		j, err := openJob(pid, readOnly)
		if err != nil {
			leaveOut(pid, err)
			continue
		}
		defer j.close()
		jobs = append(jobs, j)
	}
	dropInheritedPages(jobs)

	first := make([]reading, len(jobs))
	for i, j := range jobs {
		first[i], _ = j.read() // if it has ended, the second reading fails too
	}
	if len(jobs) > 0 || !named {
		select {
		case <-time.After(length):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	snapshot := new(Snapshot)
	var allCores unix.CPUSet
	for i, j := range jobs {
		second, err := j.read()
		if err != nil {
			leaveOut(j.pid, err)
			continue
		}
		p := j.describe(first[i], second)
		cores := j.pid.allowedCores()
		// Untouched, each thread would spin on one core at most, and only on those that it may use.
		p.Saved = min(p.Activity.Asleep, float64(max(first[i].threads, second.threads)), float64(cores.Count()))
		addCores(&allCores, &cores)
		snapshot.Processes = append(snapshot.Processes, p)
		snapshot.Saved += p.Saved
	}
	snapshot.Saved = min(snapshot.Saved, float64(allCores.Count()))
	return snapshot, errors.Join(failures...)
}

// dropInheritedPages leaves each page to the oldest process that holds it. A child that was made
// without libc's fork handlers holds its parent's, and would have that one's saving counted again.
func dropInheritedPages(jobs []*job) {
	byAge := slices.SortedStableFunc(slices.Values(jobs), func(a, b *job) int { return cmp.Compare(a.stat.started, b.stat.started) })
	owned := map[uint64]bool{}
	for _, j := range byAge {
		switch {
		case j.page == nil:
		case owned[j.page.inode]:
			j.page.close()
			j.page = nil
		default:
			owned[j.page.inode] = true
		}
	}
}

// reading is a job's running totals at one moment.
type reading struct {
	at      time.Time
	cpu     time.Duration
	threads int
	totals  counters.Totals
}

func (j *job) read() (reading, error) {
	s, err := j.currentStat()
	r := reading{at: time.Now(), cpu: s.cpu, threads: s.threads}
	if j.page != nil {
		r.totals = j.page.totals()
	}
	return r, err
}

func (j *job) describe(first, second reading) Process {
	p := Process{PID: j.pid, CPUTime: second.cpu}
	text, _ := j.pid.read("cmdline", maxCommand) // its name will do instead
	if p.Command = parseCommand(text); p.Command == nil {
		p.Command = []string{j.stat.name}
	}
	p.Activity = second.totals.Since(first.totals, second.at.Sub(first.at), second.cpu-first.cpu)
	p.State = cmp.Or(j.state, p.Activity.State())
	if j.page != nil {
		p.Totals, p.Devices = &second.totals, j.page.UsedDevices()
		if j.page.FlagOnly() {
			p.State = counters.FlagOnly
		}
	}
	if j.cause != nil {
		p.Advice = fmt.Sprintf("It runs under the shim, but %v.", j.cause)
	} else if p.State.NeedsAction() {
		p.Advice = p.State.Sentence()
	}
	return p
}

// allowedCores returns those that any of the process's threads may run on. If that cannot be
// told, as on a machine with more cores than the set holds, it returns a full set.
func (pid PID) allowedCores() (all unix.CPUSet) {
	threads, _ := idsIn(pid.path("task"))
	for _, thread := range threads {
		var own unix.CPUSet
		_ = unix.SchedGetaffinity(int(thread), &own) // a thread that has ended adds none
		addCores(&all, &own)
	}
	if all.Count() == 0 {
		all.Fill()
	}
	return all
}

func addCores(to, from *unix.CPUSet) {
	for word := range from {
		to[word] |= from[word]
	}
}
