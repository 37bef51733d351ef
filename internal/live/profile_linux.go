package live

import (
	"os"
	"strings"

	"github.com/cudactx/cudactx/internal/printable"
)

// profile is a job, with all that seldom changes about it and is slow to read.
type profile struct {
	*job
	command       []string
	user          userID
	jobID         string
	rank          *int
	limits        limits
	passiveOpenMP bool
}

// readProfile fails for a process that has not loaded the driver. The profile must be closed.
func readProfile(pid PID) (*profile, error) {
	user, err := pid.user()
	if err != nil {
		return nil, err
	}
	j, err := openJob(pid, readOnly)
	if err != nil {
		return nil, err
	}
	thread := pid.liveThread(j.stat)
	p := &profile{job: j, user: user, rank: thread.environment().rank()} // an ancestor's rank is not this one's
	text, _ := thread.read("cmdline", maxCommand)                        // its name will do instead
	if p.command = parseCommand(text); p.command == nil {
		p.command = []string{j.stat.name}
	}
	groups, variables := thread.groups(), j.inheritedEnvironment()
	p.jobID = boundedName(groups.Job(variables.first))
	p.limits = limits{pid.allowedCores(), groups.Quotas(os.DirFS("/"))}
	p.passiveOpenMP = strings.EqualFold(variables.first("OMP_WAIT_POLICY"), "passive")
	return p, nil
}

// maxName bounds what a process can make us keep and print. The longest usual IDs are pods', with 36 characters.
const maxName = 80

func boundedName(text string) string {
	return printable.Cut(printable.Text(text[:min(len(text), 4*maxName)]), maxName)
}
