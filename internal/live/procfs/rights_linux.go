package procfs

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Rights is what decides whose processes this one may inspect.
type Rights struct {
	root bool
	// trace is the capability that opens another user's memory and descriptors, and search the one that lists them.
	trace, search bool
	// OthersHidden says that /proc does not even list other users' processes.
	OthersHidden bool
}

// Rights returns this process's rights.
func (fs *FS) Rights() Rights { return fs.rights() }

func (fs *FS) readRights() Rights {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // or else it has none
	has := func(capability int) bool { return sets[0].Effective&(1<<capability) != 0 }
	r := Rights{root: os.Geteuid() == 0, trace: has(unix.CAP_SYS_PTRACE), search: has(unix.CAP_DAC_READ_SEARCH) || has(unix.CAP_DAC_OVERRIDE)}
	r.OthersHidden = !r.trace && fs.hidingFor("self") == hidesProcesses
	return r
}

// hidingFor returns how much is hidden by the /proc that a process sees.
func (fs *FS) hidingFor(process string) hiding {
	mounts, _ := os.ReadFile(fs.root + "proc/" + process + "/mountinfo") // or else nothing says that any are hidden
	return hidingOf(string(mounts))
}

// ProcessesArePrivate says whether the machine keeps its users from seeing each other's processes. It
// asks the first process too, since a container or a service may have a /proc of its own that hides nothing.
func (fs *FS) ProcessesArePrivate() bool {
	return max(fs.hidingFor("self"), fs.hidingFor("1")) != hidesNothing
}

// Hint says what would let this process inspect one that it was refused.
func (r Rights) Hint() string {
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

// hiding is how much of other users' processes a /proc hides, by its option hidepid.
type hiding int

const (
	hidesNothing hiding = iota
	hidesDetails
	hidesProcesses
)

// hidingOf finds the option in the text of mountinfo.
func hidingOf(mountinfo string) (hides hiding) {
	const mountPoint = 4
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Fields(line); len(fields) > mountPoint && fields[mountPoint] == "/proc" { // the last one is on top
			_, option, _ := strings.Cut(fields[len(fields)-1], "hidepid=")
			switch value, _, _ := strings.Cut(option, ","); value {
			case "", "0", "off":
				hides = hidesNothing
			case "1", "noaccess":
				hides = hidesDetails
			default:
				hides = hidesProcesses
			}
		}
	}
	return hides
}
