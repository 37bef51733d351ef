package live

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/cudactx/cudactx/internal/printable"
)

// Owner says whose a process is. Both texts are printable and short.
type Owner struct {
	// User is a name, or the user's number if the system has no name for it.
	User string
	// Job is the ID of a scheduler's job, a pod or a container, the name of a systemd unit, or "".
	Job string
}

// Compare orders owners by user, and then by job.
func (o Owner) Compare(other Owner) int {
	return cmp.Or(cmp.Compare(o.User, other.User), cmp.Compare(o.Job, other.Job))
}

// Grouping says which processes are added up. The zero value adds up none.
type Grouping string

// The groupings. Under ByJob, a user's processes that are in no job make one group.
const (
	ByJob  Grouping = "job"
	ByUser Grouping = "user"
)

// Group is the sum of some processes. Its CPU and Saved are in cores.
type Group struct {
	Owner
	Processes  int
	CPU, Saved float64
	// Waiting is the longest among them.
	Waiting time.Duration
}

// Groups returns the groups in the order of their owners. Their savings add up to the snapshot's.
func (s *Snapshot) Groups(by Grouping) []Group {
	groups := map[Owner]Group{}
	key := func(o Owner) Owner {
		if by == ByUser {
			o.Job = ""
		}
		return o
	}
	for _, p := range s.Processes {
		g := groups[key(p.Owner)]
		groups[key(p.Owner)] = Group{Owner: key(p.Owner), Processes: g.Processes + 1, CPU: g.CPU + p.Activity.CPU, Waiting: max(g.Waiting, p.Waiting)}
	}
	for owner, saved := range s.SavedBy {
		g := groups[key(owner)]
		g.Owner, g.Saved = key(owner), g.Saved+saved
		groups[g.Owner] = g
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Group) int { return a.Compare(b.Owner) })
}

// MaxName bounds what a process can make us keep and print. The longest usual IDs are pods', with 36 characters.
const MaxName = 80

// BoundedName makes the name of a user or a job printable, and cuts it to MaxName characters.
func BoundedName(text string) string {
	return printable.Cut(printable.Text(text[:min(len(text), 4*MaxName)]), MaxName)
}
