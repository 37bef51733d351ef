package live

import (
	"errors"

	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Why a process under the shim has no page to read. Each goes on from "It runs under the shim, but".
var (
	errClosed    = errors.New("it has closed the descriptor of its counters")
	errUnshared  = errors.New("it could not make its counters, as when ulimit -f is small or a sandbox forbids memfd_create; its mode works all the same")
	errNotJoined = errors.New("the shim has no part in its use of the GPU; the program may have set " + shim.DisableVariable +
		`, loaded a second driver or come to the shim late, and "cudactx check" shows whether this driver can be joined`)
)

// Why a process has no shim. Each goes on from "It has no shim, and".
var (
	errNotLoaded = errors.New("the library that is preloaded did not load one; the program may be setuid, be built with -pg or use dlmopen, " +
		`or the shim's file may be gone, and "cudactx check" shows whether this driver can be joined`)
	errWiped = errors.New(`it has overwritten its environment, which would tell whether it bypassed one; if it was not started by "cudactx run", start it so`)
)

// errDisabled is a whole sentence, since it makes no difference whether a shim is loaded.
var errDisabled = errors.New(shim.DisableVariable + " turns cudactx off for it")

// job is a process that has loaded the driver. If it has no page, then either state and
// cause say why, or it runs under the shim and has not used CUDA yet.
type job struct {
	pid    PID
	stat   stat
	mapped mapped
	page   *page
	// inherited says that the page is another process's; see [seenPages].
	inherited bool
	state     counters.State // Bypassed, Unwrapped, Unknown or ""
	cause     error          // of the state, if its sentence does not give that
}

// openJob fails for a process that has not loaded the driver. The job must be closed.
func openJob(pid PID, how access) (j *job, err error) {
	j = &job{pid: pid}
	if j.stat, err = pid.stat(); err != nil {
		return nil, err
	}
	thread := pid.liveThread(j.stat)
	if j.mapped, err = thread.mapped(); err != nil {
		return nil, err
	}
	// A driver's file may have another name than its library, and then only the shim's page shows it.
	if !j.mapped.driver && (!j.mapped.shim || !j.mapped.counters) {
		return nil, errNoDriver
	}
	j.state, j.cause = j.findPage(thread, how)
	return j, nil
}

// findPage opens the job's page, or returns the state and cause of a job without one.
func (j *job) findPage(thread PID, how access) (state counters.State, err error) {
	if j.mapped.counters {
		if j.page, err = thread.openPage(how); err == nil {
			return "", nil
		}
		if errors.Is(err, errNoPage) {
			// A new child of fork may have let go of its parent's page since its map was read.
			var now mapped
			now, err = thread.mapped()
			j.mapped.counters = err != nil || now.counters
		}
	}
	switch {
	case err != nil:
		return counters.Unknown, err
	case j.mapped.counters:
		return counters.Unknown, errClosed
	case j.mapped.unshared:
		return counters.Unknown, errUnshared
	default:
		return j.whyNoPage(thread)
	}
}

// whyNoPage returns no state for a process under the shim that has not used CUDA yet.
func (j *job) whyNoPage(thread PID) (counters.State, error) {
	text, err := thread.read("environ", maxEnviron)
	switch {
	case err != nil:
		return counters.Unknown, err
	case shim.Disables(j.inheritedEnvironment().get(shim.DisableVariable)):
		return counters.Unwrapped, errDisabled
	case j.mapped.shim && j.mapped.context:
		return counters.Unwrapped, errNotJoined
	case j.mapped.shim:
		return "", nil
	case j.mapped.firstStage:
		return counters.Unwrapped, errNotLoaded
	case j.startedUnderRun():
		return counters.Bypassed, nil
	case environment(text).overwritten():
		return counters.Unknown, errWiped
	default:
		return counters.Unwrapped, nil
	}
}

// startedUnderRun goes by the settings, which outlast a script that replaces LD_PRELOAD.
func (j *job) startedUnderRun() bool {
	for e := range j.pid.lineage {
		if e.get(shim.SettingsVariable) != "" {
			return true
		}
	}
	return false
}

// inheritedEnvironment returns the job's own or, if that is overwritten, the nearest ancestor's that is not.
func (j *job) inheritedEnvironment() environment {
	for e := range j.pid.lineage {
		if !e.overwritten() {
			return e
		}
	}
	return ""
}

// hasShim goes by its page too, since the shim of another release may have another name.
func (j *job) hasShim() bool { return j.mapped.shim || j.mapped.counters }

func (j *job) close() {
	if j.page != nil {
		j.page.close()
	}
}

// currentStat fails if the job has ended, even if another process has its ID by now.
func (j *job) currentStat() (stat, error) {
	s, err := j.pid.stat()
	if err == nil && s.started != j.stat.started {
		err = errGone
	}
	return s, err
}
