package counters

// The shim's report has the same rules, in native/report/state.c. Tests hold both to testdata/states.json.

// The thresholds. The first three are shares of a core.
const (
	hotShare     = 0.4 // under a half, so that a loop that shares its core with one other thread counts
	notableShare = 0.25
	littleShare  = 0.05
	// A loop around a query makes several times manyQueries a second, even in Python. Code that
	// sleeps between its queries mostly makes fewer.
	manyQueries = 100_000
	fewQueries  = 20
)

// HotOutsideWaits says whether a process burns much of a core that polling in its waits does not explain.
func (a Activity) HotOutsideWaits() bool { return a.CPU-a.Polling-a.InDriver >= hotShare }

// State names the state of a process whose driver calls the shim's pause.
func (a Activity) State() State {
	// The driver's own waits may spin or sleep, and only the CPU time tells which.
	mayHaveSpun := a.Polling + a.InDriver
	spun := min(mayHaveSpun, a.CPU)
	slept := a.Asleep + max(a.InDriver-a.CPU, 0)
	// Many sleeping threads also poll a little each, so spinning must be a notable share of all waiting too.
	allWaiting := mayHaveSpun + a.Asleep

	switch {
	case a.QueriesPerSecond >= manyQueries && a.HotOutsideWaits():
		return Polling
	case spun >= notableShare && spun >= notableShare*allWaiting:
		return Spinning
	case slept >= notableShare:
		return Sleeping
	case a.CPU >= hotShare:
		return HostBound
	case slept >= littleShare || a.QueriesPerSecond >= fewQueries: // lightly loaded, or sleeping between queries of its own
		return Sleeping
	case a.CPU >= notableShare:
		return HostBound
	case a.Polling >= notableShare: // its waits poll, on a core so crowded that they get little of it
		return Spinning
	default:
		return Idle
	}
}
