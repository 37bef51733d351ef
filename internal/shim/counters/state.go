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

// States lists them all. Those that a page can show come first, in the order of enum state
// in native/state.h.
var States = [...]State{Sleeping, HostBound, Polling, Spinning, Idle, FlagOnly, Bypassed, Unwrapped, Unknown}

var sentences = map[State]string{
	Sleeping:  "Its waits sleep.",
	HostBound: "It is busy on the host and hardly waits for the GPU, so there is little to save; a profiler will show where the CPU goes.",
	Polling: "It loops around cuStreamQuery or cuEventQuery by itself, which no mode changes; " +
		"have the code that does so synchronize, or sleep between queries.",
	Spinning: "Its mode, or adaptive's care for speed, has it poll as it waits; " +
		`"--sync block", given to "cudactx set" or "cudactx run", would trade some speed for the core.`,
	Idle: "It is doing little.",
	FlagOnly: "The shim could not redirect this driver, so it only sets the blocking flag, under which some waits still spin; " +
		`"cudactx check" shows whether another driver does better.`,
	Bypassed: `It was started under "cudactx run" but found the driver another way; ` +
		`put "cudactx run" after whatever sets LD_LIBRARY_PATH, or take the driver's directory out of the binary's DT_RPATH.`,
	Unwrapped: `It was not started under the shim; start it with "cudactx run -- PROGRAM".`,
	Unknown:   "It runs under the shim, but its counters cannot be read.",
}

// Sentence says what the state means, and gives the cure if it needs one.
func (s State) Sentence() string { return sentences[s] }

// NeedsAction is false for the states in which no core is wasted.
func (s State) NeedsAction() bool { return s != Sleeping && s != Idle }

// Thresholds divide the states. They have the layout of struct thresholds in
// native/state.h, where the shim's report applies the same rules as [Activity.State].
type Thresholds struct {
	// Hot, Notable and Little are shares of a core.
	Hot, Notable, Little float64
	// ManyQueries and FewQueries are queries a second.
	ManyQueries, FewQueries float64
}

// Limits are the thresholds in use.
var Limits = Thresholds{
	Hot:     0.4, // under a half, so that a loop that shares its core with one other thread counts
	Notable: 0.25,
	Little:  0.05,
	// A loop around a query makes several times as many, even in Python. Code that sleeps
	// between its queries, as this module's Go waits do, mostly makes fewer.
	ManyQueries: 100_000,
	FewQueries:  20,
}

// State names the state of a process whose driver calls the shim's pause.
func (a Activity) State() State {
	// The driver's own waits may spin or sleep, and only the CPU time tells which.
	spinning := min(a.Polling+a.InDriver, a.CPU)
	sleeping := a.Asleep + max(a.InDriver-a.CPU, 0)
	waiting := a.Asleep + a.Polling + a.InDriver
	switch {
	case a.QueriesPerSecond >= Limits.ManyQueries && a.CPU-spinning >= Limits.Hot:
		return Polling
	case spinning >= Limits.Notable*max(waiting, 1): // many sleeping threads also poll a little each
		return Spinning
	case sleeping >= Limits.Notable:
		return Sleeping
	case a.CPU < Limits.Hot && (sleeping >= Limits.Little || a.QueriesPerSecond >= Limits.FewQueries):
		return Sleeping // lightly loaded, or sleeping between queries of its own
	case a.CPU >= Limits.Notable:
		return HostBound
	default:
		return Idle
	}
}
