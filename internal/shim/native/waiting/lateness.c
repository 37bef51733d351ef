#include "waiting/lateness.h"

#include "base/atomics.h"

// MAX_POLL is the longest gap that is polled through, however unpunctual the host.
#define MAX_POLL (100 * MICROSECOND)

enum {
	// An estimate closes these fractions of the way to what was seen. It rises fast and sinks
	// slowly, so it sits near the top of the spread.
	RISE_DIVISOR = 2,
	SINK_DIVISOR = 16,
	// An estimate that keeps us from sleeping would never be put to the test again, so each poll lowers it by this fraction.
	FORGET_DIVISOR = 2048,
	// sleep_within gives up at most this fraction of its gap.
	MAX_CUT_DIVISOR = 4,
};

// estimate_for returns how late sleeps end, for each power of two of their length. Long ones
// let the core go cold, and end later than short ones.
static _Atomic nanoseconds *estimate_for(nanoseconds gap) {
	enum { BITS = 64 };
	static _Atomic nanoseconds by_length[BITS];
	return &by_length[gap > 0 ? BITS - __builtin_clzll((uint64_t)gap) : 0];
}

void lateness_observe(struct step step, nanoseconds late) {
	nanoseconds estimate = LOAD(*estimate_for(step.until_next_look)), seen = clamp(late, 0, step.until_next_look);
	STORE(*estimate_for(step.until_next_look), estimate + (seen - estimate) / (seen > estimate ? RISE_DIVISOR : SINK_DIVISOR));
}

// margin_for is twice the estimate, since that is no upper bound.
static nanoseconds margin_for(nanoseconds gap) { return 2 * LOAD(*estimate_for(gap)); }

static struct step unless_too_short(struct step step) {
	if (step.until_next_look < MIN_SLEEP) return POLL;
	if (step.until_next_look > MAX_POLL + MIN_SLEEP || step.sleep >= max(margin_for(step.until_next_look), MIN_SLEEP)) return step;
	nanoseconds estimate = LOAD(*estimate_for(step.until_next_look));
	STORE(*estimate_for(step.until_next_look), estimate - estimate / FORGET_DIVISOR);
	return POLL;
}

struct step step_to(nanoseconds gap) { return unless_too_short((struct step){gap, gap}); }

struct step punctual_step_to(nanoseconds gap) {
	nanoseconds largest_margin = max(gap / 2, MAX_POLL);
	return unless_too_short((struct step){gap - min(margin_for(gap), largest_margin), gap});
}

struct step sleep_within(nanoseconds gap) {
	gap = max(gap, 0);
	return (struct step){gap - min(LOAD(*estimate_for(gap)), gap / MAX_CUT_DIVISOR), gap};
}
