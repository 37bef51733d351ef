package live

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// rights is what decides whose processes this one may inspect.
type rights struct {
	root bool
	// trace is the capability that opens another user's memory and descriptors, and search the one that lists them.
	trace, search bool
	othersHidden  bool
}

var ownRights = sync.OnceValue(func() rights {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // or else it has none
	has := func(capability int) bool { return sets[0].Effective&(1<<capability) != 0 }
	r := rights{root: os.Geteuid() == 0, trace: has(unix.CAP_SYS_PTRACE), search: has(unix.CAP_DAC_READ_SEARCH) || has(unix.CAP_DAC_OVERRIDE)}
	r.othersHidden = !r.trace && hidingFor("self") == hidesProcesses
	return r
})

// hidingFor returns that of the /proc that a process sees.
func hidingFor(process string) hiding {
	mounts, _ := os.ReadFile("/proc/" + process + "/mountinfo") // or else nothing says that any are hidden
	return hidingOf(string(mounts))
}

// ProcessesArePrivate says whether the machine keeps its users from seeing each other's processes. It
// asks the first process too, since a container or a service may have a /proc of its own that hides nothing.
func ProcessesArePrivate() bool { return max(hidingFor("self"), hidingFor("1")) != hidesNothing }

// cure says what would let this process inspect one that it was refused.
func (r rights) cure() string {
	var missing []string
	if !r.trace {
		missing = append(missing, "SYS_PTRACE")
	}
	if !r.search {
		missing = append(missing, "DAC_READ_SEARCH")
	}
	switch {
	case len(missing) == 0:
		return "cudactx has the capabilities, so leave its user namespace, or lift what AppArmor or SELinux forbids it"
	case len(missing) == 1:
		return "give cudactx the capability " + missing[0]
	case r.root:
		return "give cudactx the capabilities " + strings.Join(missing, " and ")
	default:
		return "run cudactx as root, or as the job's user"
	}
}

func isRefusal(err error) bool { return errors.Is(err, fs.ErrPermission) }

// count adds a process that could not be inspected, unless the error says that there is nothing to see.
func (u *Unseen) count(err error) {
	switch {
	case err == nil || hasEnded(err) || errors.Is(err, errNoDriver):
	case isRefusal(err):
		u.Refused++
	default:
		u.Unreadable++
	}
}
