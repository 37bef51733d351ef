package procfs

import (
	"strconv"
	"strings"

	"github.com/cudactx/cudactx/internal/usertext"
)

// Environment is the text of /proc/PID/environ: the variables that a process started with.
type Environment string

// Get returns a variable's value, or "".
func (e Environment) Get(name string) string {
	for entry := range strings.SplitSeq(string(e), "\x00") {
		if rest, found := strings.CutPrefix(entry, name); found && strings.HasPrefix(rest, "=") {
			return rest[1:]
		}
	}
	return ""
}

// Overwritten says whether the process has used this memory for its title, as setproctitle does.
// That starts at the front, with the end of the title or with padding.
func (e Environment) Overwritten() bool {
	first, _, _ := strings.Cut(string(e), "\x00")
	return e != "" && !strings.Contains(first, "=") || strings.Contains(string(e), "\x00\x00")
}

// First returns the first of some variables that has a value, without the space and quotes that env files leave.
func (e Environment) First(names ...string) string {
	for _, name := range names {
		if value := usertext.Trim(e.Get(name)); value != "" {
			return value
		}
	}
	return ""
}

// Rank returns the process's number in a parallel job, or nil.
// It asks torchrun's variable first, then MPI's and last Slurm's. That is the order in which they
// are nested: under srun, all the workers of one torchrun or mpirun have the same SLURM_PROCID.
func (e Environment) Rank() *int {
	text := e.First("RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil
	}
	rank := int(number)
	return &rank
}
