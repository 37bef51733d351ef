package livetrial

import (
	"fmt"
	"strings"

	"github.com/cudactx/cudactx/flags"
)

const (
	// minSpeed is what a job must keep, in per cent.
	minSpeed = 99
	// minNotableSaving is the cores below which a saving is not worth mentioning.
	minNotableSaving = 0.05
)

// The advice of a trial that has no result.
const (
	tooFewAdvice = "Cannot tell yet: there were too few periods, so try a longer --for."
	noCoreAdvice = "Cannot tell: the trial had no core but the job's, where it would slow the job's spinning; " +
		"start it where it may use another, such as outside the job's allocation."
	noQuotaAdvice = "Cannot tell: the trial shares the job's CPU quota, which has no room for both; start it outside the job's container or allocation."
)

func (r *Result) advice() string {
	what, pids := "Sleeping", strings.Trim(fmt.Sprint(r.PIDs), "[]")
	if r.QueriesTried {
		what = "Sleeping between queries"
	}
	saved := fmt.Sprintf("saves %.2f cores", r.CoresSaved)
	if r.CoresSaved < minNotableSaving {
		saved = "saves next to no CPU"
	}
	turnOn := fmt.Sprintf(`turn it on with "cudactx set --queries sleep %s"`, pids)

	switch {
	case r.High < minSpeed:
		return fmt.Sprintf("%s costs this job %.1f%% of its speed and %s; %s.", what, 100-r.Speed, saved, r.hint(pids))
	case r.Low < minSpeed:
		return fmt.Sprintf("Cannot tell yet whether %s costs this job more than 1%% of its speed; a --for that is four times as long halves the bounds.", strings.ToLower(what))
	case r.Turns != nil:
		// The shim cannot see what else the loop does in a turn, so only the job's owner can decide.
		choice := fmt.Sprintf(`If it also serves a socket or a queue, that slows as much, and "cudactx set --queries spin %s" gives the turns back.`, pids)
		if r.QueriesTried {
			choice = "If it also serves a socket or a queue, that slows as much, so leave it spinning. Only if it does nothing but wait, " + turnOn + "."
		}
		return fmt.Sprintf("%s costs this job under 1%% of its launches and %s, but its loop of queries loses %.0f%% of its turns. %s",
			what, saved, 100*(1-r.Turns.Sleeping/r.Turns.Spinning), choice)
	case r.QueriesTried:
		return fmt.Sprintf("%s costs this job under 1%% of its speed and %s, so %s.", what, saved, turnOn)
	default:
		return fmt.Sprintf("%s costs this job under 1%% of its speed and %s, so leave it on.", what, saved)
	}
}

// hint says what to do about a job that sleeping slows.
func (r *Result) hint(pids string) string {
	switch {
	case r.QueriesTried:
		return "leave its queries spinning if the speed matters more"
	case r.Mode == flags.Block:
		return fmt.Sprintf(`"cudactx set --sync adaptive %s" puts the speed first`, pids)
	default:
		return fmt.Sprintf(`"cudactx set --sync spin %s" gives the speed back`, pids)
	}
}
