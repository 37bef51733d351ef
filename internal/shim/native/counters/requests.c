#include "counters/requests.h"

#include "base/atomics.h"
#include "counters/counters.h"
#include "settings/settings.h"

// current_trial ignores a request that would last too long, as one does after the clock was set back.
static enum trial current_trial(void) {
	uint64_t word = LOAD(counters_page()->trial);
	if (!word) return NO_TRIAL;
	int64_t left = (int64_t)(word >> TRIAL_BITS) - clock_calendar() / MILLISECOND;
	return left > 0 && left <= MAX_TRIAL_MS ? (enum trial)(word % (1U << TRIAL_BITS)) : NO_TRIAL;
}

// A trial can ask only for spin, so it cannot undo a "set --sync spin" that is meant as a way out.
enum mode requested_mode(enum mode own) {
	enum mode requested = LOAD(counters_page()->requested_mode);
	if (requested == MODE_SPIN || current_trial() == TRIAL_SPIN) return MODE_SPIN;
	return mode_sleeps(requested) ? requested : own;
}

bool queries_may_sleep(void) {
	enum queries requested = LOAD(counters_page()->requested_queries);
	if (requested != QUERIES_SPIN && requested != QUERIES_SLEEP) requested = settings.queries;
	return requested == QUERIES_SLEEP || current_trial() == TRIAL_QUERIES_SLEEP;
}
