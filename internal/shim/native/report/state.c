#include "report/state.h"

// The thresholds of counters/rules.go, which gives their reasons. The first three are shares of a core.
static const double HOT_SHARE = 0.4, NOTABLE_SHARE = 0.25, LITTLE_SHARE = 0.05, MANY_QUERIES = 100000, FEW_QUERIES = 20;

static const char SLEEPING[] = "sleeping: Its waits sleep.";
static const char HOST_BOUND[] =
	"host_bound: It is busy on the host and hardly waits for the GPU, so there is little to save; a profiler will show where the CPU goes.";
static const char POLLING[] = "polling: It loops around cuStreamQuery or cuEventQuery by itself; "
			      "\"--queries sleep\", given to \"cudactx set\" or \"cudactx run\", has it sleep between queries.";
static const char SPINNING[] = "spinning: Its mode, or adaptive's care for speed, has it poll as it waits; "
			       "\"--sync block\", given to \"cudactx set\" or \"cudactx run\", would trade some speed for the core.";
static const char IDLE[] = "idle: It is doing little.";
static const char FLAG_ONLY[] =
	"flag_only: The shim could not redirect this driver, so it cannot make the waits sleep; at most it sets the blocking flag, "
	"if a policy asks for that. \"cudactx check\" shows whether another driver does better.";

const char *state_of(const double figures[FIGURES]) {
	double cpu = figures[CPU], in_driver = figures[LEFT_TO_DRIVER], queries = figures[QUERIES_PER_SECOND];
	// The driver's own waits may spin or sleep, and only the CPU time tells which.
	double may_have_spun = figures[POLLED] + in_driver;
	double spun = may_have_spun < cpu ? may_have_spun : cpu;
	double slept = figures[ASLEEP] + (in_driver > cpu ? in_driver - cpu : 0);
	double all_waiting = may_have_spun + figures[ASLEEP];

	if (queries >= MANY_QUERIES && cpu - may_have_spun >= HOT_SHARE) return POLLING;
	if (spun >= NOTABLE_SHARE && spun >= NOTABLE_SHARE * all_waiting) return SPINNING;
	if (slept >= NOTABLE_SHARE) return SLEEPING;
	if (cpu >= HOT_SHARE) return HOST_BOUND;
	if (slept >= LITTLE_SHARE || queries >= FEW_QUERIES) return SLEEPING;
	if (cpu >= NOTABLE_SHARE) return HOST_BOUND;
	if (figures[POLLED] >= NOTABLE_SHARE) return SPINNING;
	return IDLE;
}

const char *state_without_pause(void) { return FLAG_ONLY; }
