package counters

// State says how a process uses its CPU, or why the shim does not help it.
type State string

// The states. Their sentences say what each means.
const (
	Sleeping  State = "sleeping"
	HostBound State = "host_bound"
	Polling   State = "polling"
	Spinning  State = "spinning"
	Idle      State = "idle"
	FlagOnly  State = "flag_only"
	Bypassed  State = "bypassed"
	Unwrapped State = "unwrapped"
	Unknown   State = "unknown"
)

// States lists them all.
var States = [...]State{Sleeping, HostBound, Polling, Spinning, Idle, FlagOnly, Bypassed, Unwrapped, Unknown}

var sentences = map[State]string{
	Sleeping:  "Its waits sleep.",
	HostBound: "It is busy on the host and hardly waits for the GPU, so there is little to save; a profiler will show where the CPU goes.",
	Polling: "It loops around cuStreamQuery or cuEventQuery by itself; " +
		`"--queries sleep", given to "cudactx set" or "cudactx run", has it sleep between queries.`,
	Spinning: "Its mode, or adaptive's care for speed, has it poll as it waits; " +
		`"--sync block", given to "cudactx set" or "cudactx run", would trade some speed for the core.`,
	Idle: "It is doing little.",
	FlagOnly: "The shim could not redirect this driver, so it cannot make the waits sleep; at most it sets the blocking flag, if a policy asks for that. " +
		`"cudactx check" shows whether another driver does better.`,
	Bypassed: `It was started under "cudactx run" or "cudactx env", but LD_PRELOAD lost the shim on the way; ` +
		`have the script add to that variable, or put "cudactx run" after whatever replaces it.`,
	Unwrapped: `It was not started under the shim; start it with "cudactx run -- PROGRAM".`,
	Unknown:   "It runs under the shim, but its counters cannot be read.",
}

// Sentence says what the state means, and what to do about it, if anything.
func (s State) Sentence() string { return sentences[s] }

// NeedsAction is false for the states in which no core is wasted.
func (s State) NeedsAction() bool { return s != Sleeping && s != Idle }
