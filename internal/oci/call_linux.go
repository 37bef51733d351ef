package oci

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var (
	// globalOptionsWithValue are the options of runc and crun that stand before the subcommand, and
	// whose value may be a word of its own. NVIDIA's runtime takes runc's.
	globalOptionsWithValue = []string{"root", "log", "log-format", "log-level", "criu", "rootless", "cgroup-manager"}
	// startingSubcommands make a container from a bundle. A restored one must be given the
	// mounts that it had at its checkpoint.
	startingSubcommands = []string{"create", "run", "restore"}
)

// call is what a runtime's arguments ask for. It is zero unless they start a container or a command in one.
type call struct {
	// bundle is the directory from which a container is made.
	bundle string
	// process is the file that describes a command to run in the container id, and pidFile gets its process ID.
	process, pidFile, id string
}

func parseCall(args []string) (call, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name := strings.TrimLeft(args[0], "-")
		if args = args[1:]; len(args) > 0 && slices.Contains(globalOptionsWithValue, name) {
			args = args[1:]
		}
	}
	switch {
	case len(args) < 2:
		return call{}, nil
	case args[0] == "exec":
		return parseExec(args), nil
	case slices.Contains(startingSubcommands, args[0]):
		bundle, err := bundleToStart(args)
		return call{bundle: bundle}, err
	default:
		return call{}, nil
	}
}

// parseExec reads the subcommand "exec" as engines write it: options, and then the container's ID alone.
func parseExec(args []string) call {
	process, pidFile := slices.Index(args, "--process")+1, slices.Index(args, "--pid-file")+1
	last := len(args) - 1
	if !strings.HasPrefix(args[1], "-") || min(process, pidFile) == 0 || max(process, pidFile) >= last {
		return call{}
	}
	return call{process: args[process], pidFile: args[pidFile], id: args[last]}
}

// bundleToStart returns the directory from which a subcommand and its arguments make a container,
// or "" if they make none.
func bundleToStart(args []string) (string, error) {
	bundle := ""
	for i := 1; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		option, value, hasValue := strings.Cut(args[i], "=")
		switch name := strings.TrimLeft(option, "-"); {
		case name == "help" || name == "h":
			return "", nil
		case (name == "bundle" || name == "b") && hasValue:
			bundle = value
		case (name == "bundle" || name == "b") && i+1 < len(args):
			i++
			bundle = args[i]
		case mayNameConfig(option):
			return "", fmt.Errorf("the runtime's option %q is not understood", args[i])
		}
	}
	return cmp.Or(bundle, "."), nil
}

// mayNameConfig reports whether crun could take its configuration from an option other than
// a plain --bundle. It has --config and -f, takes abbreviations, and lets short options run together.
func mayNameConfig(option string) bool {
	if strings.HasPrefix(option, "--") {
		return strings.HasPrefix("--bundle", option) || strings.HasPrefix("--config", option) //nolint:gocritic // the option abbreviates these
	}
	short := strings.TrimLeft(option, "-d") // -d, to detach, is the only one without a value
	return strings.HasPrefix(short, "b") || strings.HasPrefix(short, "f")
}
