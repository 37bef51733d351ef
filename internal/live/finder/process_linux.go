package finder

import (
	"errors"
	"time"

	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// ErrNoDriver says that a process is not a CUDA process.
var ErrNoDriver = errors.New("it has not loaded the CUDA driver")

// Why a process under the shim has no page to read. Each is written to follow "It runs under the shim, but".
var (
	errClosed    = errors.New("it has closed the descriptor of its counters")
	errUnshared  = errors.New("it could not make its counters, as when ulimit -f is small or a sandbox forbids memfd_create; its mode works all the same")
	errNotJoined = errors.New("the shim has no part in its use of the GPU; the program may have set " + shim.DisableVariable +
		`, loaded a second driver or come to the shim late, and "cudactx check" shows whether this driver can be joined`)
)

// Why a process has no shim. Each is written to follow "It has no shim, and".
var (
	errNotLoaded = errors.New("the library that is preloaded did not load one; the program may be setuid, be built with -pg or use dlmopen, " +
		`or the shim's file may be gone, and "cudactx check" shows whether this driver can be joined`)
	errWiped = errors.New(`it has overwritten its environment, which would tell whether it bypassed one; if it was not started by "cudactx run", start it so`)
)

// errDisabled is a whole sentence, since it makes no difference whether a shim is loaded.
var errDisabled = errors.New(shim.DisableVariable + " turns cudactx off for it")

// Process is a process that has loaded the driver. If it has no page, then either State and
// Cause say why, or it runs under the shim and has not used CUDA yet.
type Process struct {
	procfs.Proc
	// Profile is zero for a process that was opened for writing.
	Profile
	Mapped procfs.Mapped
	Page   *procfs.Page
	State  counters.State // Bypassed, Unwrapped, Unknown or ""
	Cause  error          // of the state, if its sentence does not give that
	// opened is its stat at the time it was opened.
	opened procfs.Stat
	// inherited says that the page is another process's; see [seenPages].
	inherited bool
}

// OpenForWriting is [Open] for a process that is to be switched, without its profile. It writes nothing
// itself, so a process that answers after an [Inspector] has given up on it is not switched.
func OpenForWriting(proc procfs.Proc) (*Process, error) { return open(proc, procfs.ReadWrite) }

func open(proc procfs.Proc, how procfs.Access) (p *Process, err error) {
	p = &Process{Proc: proc}
	if p.opened, err = proc.Stat(); err != nil {
		return nil, err
	}
	thread := proc.LiveThread(p.opened)
	if p.Mapped, err = thread.Mapped(); err != nil {
		return nil, err
	}
	// A driver's file may have another name than its library, and then only the shim's page shows it.
	if !p.Mapped.Driver && (!p.Mapped.Shim || !p.Mapped.Counters) {
		return nil, ErrNoDriver
	}
	p.State, p.Cause = p.findPage(thread, how)
	return p, nil
}

// findPage opens the process's page, or returns the state and cause of a process without one.
func (p *Process) findPage(thread procfs.Proc, how procfs.Access) (state counters.State, err error) {
	if p.Mapped.Counters {
		if p.Page, err = thread.OpenPage(how); err == nil {
			return "", nil
		}
		if errors.Is(err, procfs.ErrNoPage) {
			// A new child of fork may have let go of its parent's page since its map was read.
			var now procfs.Mapped
			now, err = thread.Mapped()
			p.Mapped.Counters = err != nil || now.Counters
		}
	}
	switch {
	case err != nil:
		return counters.Unknown, err
	case p.Mapped.Counters:
		return counters.Unknown, errClosed
	case p.Mapped.Unshared:
		return counters.Unknown, errUnshared
	default:
		return p.whyNoPage(thread)
	}
}

// whyNoPage returns no state for a process under the shim that has not used CUDA yet.
func (p *Process) whyNoPage(thread procfs.Proc) (counters.State, error) {
	environment, err := thread.Environment()
	switch {
	case err != nil:
		return counters.Unknown, err
	case shim.Disables(p.inheritedEnvironment().Get(shim.DisableVariable)):
		return counters.Unwrapped, errDisabled
	case p.Mapped.Shim && p.Mapped.Context:
		return counters.Unwrapped, errNotJoined
	case p.Mapped.Shim:
		return "", nil
	case p.Mapped.FirstStage:
		return counters.Unwrapped, errNotLoaded
	case p.startedUnderRun():
		return counters.Bypassed, nil
	case environment.Overwritten():
		return counters.Unknown, errWiped
	default:
		return counters.Unwrapped, nil
	}
}

// startedUnderRun looks for the shim's settings, which outlast a script that replaces LD_PRELOAD.
func (p *Process) startedUnderRun() bool {
	for e := range p.Environments {
		if e.Get(shim.SettingsVariable) != "" {
			return true
		}
	}
	return false
}

// inheritedEnvironment returns the process's own or, if that is overwritten, the nearest ancestor's that is not.
func (p *Process) inheritedEnvironment() procfs.Environment {
	for e := range p.Environments {
		if !e.Overwritten() {
			return e
		}
	}
	return ""
}

// HasShim says whether the process runs under a shim. A page counts as one, since another release's shim may have another name.
func (p *Process) HasShim() bool { return p.Mapped.Shim || p.Mapped.Counters }

// CauseSentence returns the cause as a whole sentence, or "" if there is none.
func (p *Process) CauseSentence() string {
	if p.Cause == nil {
		return ""
	}
	cause := p.Cause.Error()
	if procfs.IsRefusal(p.Cause) {
		cause = "you may not look further into it; " + p.FS().Rights().Hint()
	}
	switch {
	case errors.Is(p.Cause, errDisabled):
		return cause + "."
	case p.HasShim():
		return "It runs under the shim, but " + cause + "."
	default:
		return "It has no shim, and " + cause + "."
	}
}

// Close unmaps the page, if there is one.
func (p *Process) Close() {
	if p.Page != nil {
		p.Page.Close()
	}
}

// Stat fails if the process has ended, even if another has its ID by now.
func (p *Process) Stat() (procfs.Stat, error) {
	s, err := p.Proc.Stat()
	if err == nil && s.Started != p.opened.Started {
		err = procfs.ErrGone
	}
	return s, err
}

// Age returns how long ago the process started.
func (p *Process) Age() time.Duration { return p.FS().Age(p.opened) }
