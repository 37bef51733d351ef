package finder

import (
	"strings"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// Profile is what seldom changes about a process, and is slow to read.
type Profile struct {
	// Words is its command line, or its name if it has none.
	Words  []string
	UserID procfs.UserID
	JobID  string
	Rank   *int
	Limits Limits
	// PassiveOpenMP says that its OpenMP threads have been told not to spin.
	PassiveOpenMP bool
}

// Limits is what bounds the CPU that a process could burn.
type Limits struct {
	Cores  procfs.CoreSet
	Quotas []cgroup.Quota
}

// MaxCPU returns the cores that the process could burn if it were alone.
func (l *Limits) MaxCPU() float64 {
	limit := l.Cores.Count()
	for _, quota := range l.Quotas {
		limit = min(limit, quota.CPUs)
	}
	return limit
}

// Open returns a process with its profile, and its page mapped for reading. It must be closed.
// The error is [ErrNoDriver] for a process that has not loaded the driver.
func Open(proc procfs.Proc) (*Process, error) {
	user, err := proc.User()
	if err != nil {
		return nil, err
	}
	p, err := open(proc, procfs.ReadOnly)
	if err != nil {
		return nil, err
	}
	thread := proc.LiveThread(p.opened)
	own, _ := thread.Environment() // one that cannot be read gives no rank
	groups, inherited := thread.Groups(), p.inheritedEnvironment()
	p.Profile = Profile{
		Words:         thread.Command(),
		UserID:        user,
		JobID:         live.BoundedName(groups.Job(inherited.First)),
		Rank:          own.Rank(), // an ancestor's rank is not this one's
		Limits:        Limits{proc.AllowedCores(), proc.FS().Quotas(groups)},
		PassiveOpenMP: strings.EqualFold(inherited.First("OMP_WAIT_POLICY"), "passive"),
	}
	if p.Words == nil {
		p.Words = []string{p.opened.Name}
	}
	return p, nil
}
