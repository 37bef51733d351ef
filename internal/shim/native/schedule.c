#include "schedule.h"

#include "atomics.h"

#define MIN_SLEEP (10 * MICROSECOND)
#define MAX_POLL (100 * MICROSECOND)
enum { RISE_DIVISOR = 2, SINK_DIVISOR = 16, FORGET_DIVISOR = 2048, MAX_GUARD_CUT = 4 };

#define MIN_GUARD_GAP (300 * MICROSECOND)
#define SHORT_GUARD_GAP (3 * MILLISECOND)
#define MAX_GUARD_GAP (100 * MILLISECOND)
enum { GUARD_DIVISOR = 10 };

#define BASE_GAP (50 * MICROSECOND)
#define SPARSE_GAP (1500 * MICROSECOND)
#define PUNCTUAL_GAP (125 * MICROSECOND)
enum { LOOKS_PER_WINDOW = 12, ELAPSED_DIVISOR = 8, LENGTH_DIVISOR = 100, OVERRUN_DIVISOR = 32 };

#define BLOCK_BASE_GAP (30 * MICROSECOND)
#define MAX_BLOCK_GAP (250 * MICROSECOND)
#define MIN_BLOCK_SLEEP (MIN_SLEEP / 2)
enum { BLOCK_SHORT_DIVISOR = 3, BLOCK_DIVISOR = 16 };

#define MAX_WARM_ROUND (50 * MILLISECOND)
#define MAX_PART (150 * MICROSECOND)
#define MAX_SHORT_PART (50 * MICROSECOND)
enum { HOST_DIVISOR = 10 };

// lateness_of is how late sleeps end, for each power of two of their length.
static _Atomic nanoseconds *lateness_of(nanoseconds gap) {
	enum { BITS = 64 };
	static _Atomic nanoseconds by_length[BITS];
	return &by_length[gap > 0 ? BITS - __builtin_clzll((uint64_t)gap) : 0];
}

void lateness_observe(struct step step, nanoseconds late) {
	nanoseconds value = LOAD(*lateness_of(step.gap));
	late = min(late, step.gap);
	value += late > value ? (late - value) / RISE_DIVISOR : (max(late, 0) - value) / SINK_DIVISOR;
	STORE(*lateness_of(step.gap), value);
}

// toward returns the step to a look that is gap away.
static struct step toward(nanoseconds gap, bool punctual) {
	if (gap < MIN_SLEEP) return (struct step){0};
	nanoseconds late = LOAD(*lateness_of(gap));
	nanoseconds sleep = punctual ? gap - min(2 * late, max(gap / 2, MAX_POLL)) : gap;
	if (gap <= MAX_POLL + MIN_SLEEP && sleep < max(2 * late, MIN_SLEEP)) {
		STORE(*lateness_of(gap), late - late / FORGET_DIVISOR);
		return (struct step){0};
	}
	return (struct step){sleep, gap};
}

// within returns a step that ends by the time gap has passed, oversleeping included.
static struct step within(nanoseconds gap) {
	gap = max(gap, 0);
	return (struct step){gap - min(LOAD(*lateness_of(gap)), gap / MAX_GUARD_CUT), gap};
}

// guard is the latest time for the next look.
static nanoseconds guard(const struct schedule *schedule) {
	nanoseconds waited = schedule->busy - schedule->began;
	return schedule->busy + min(max(max(min(waited, SHORT_GUARD_GAP), MIN_GUARD_GAP), waited / GUARD_DIVISOR), MAX_GUARD_GAP);
}

// window_gap spaces the looks from the start of the window on.
static nanoseconds window_gap(const struct schedule *schedule) {
	nanoseconds from = schedule->window.from, to = schedule->window.to, elapsed = max(schedule->busy, from);
	nanoseconds gap = max((to - from) / LOOKS_PER_WINDOW, (elapsed - to) / 2);
	gap = min(gap, max(BASE_GAP + elapsed / ELAPSED_DIVISOR, to / LENGTH_DIVISOR));
	gap = min(gap, max(max(SPARSE_GAP, to / LENGTH_DIVISOR), (elapsed - to) / OVERRUN_DIVISOR));
	if (schedule->may_poll) return gap;
	return max(gap, MIN_BLOCK_SLEEP + min(min(elapsed / BLOCK_SHORT_DIVISOR, BLOCK_BASE_GAP + elapsed / BLOCK_DIVISOR), MAX_BLOCK_GAP));
}

// longest_sleep keeps the core warm for the host's work after the wait.
static nanoseconds longest_sleep(const struct schedule *schedule, nanoseconds now) {
	nanoseconds earliest_end = max(now, schedule->window.from);
	if (earliest_end - schedule->round_began >= MAX_WARM_ROUND) return MAX_GUARD_GAP;
	bool host_matters = schedule->began - schedule->awake_since > (earliest_end - schedule->awake_since) / HOST_DIVISOR;
	return host_matters ? MAX_SHORT_PART : MAX_PART;
}

// speed_first shortens a step, so that it costs about 1% of the round at most.
static struct step speed_first(const struct schedule *schedule, nanoseconds now, struct step step) {
	if (max(now, schedule->window.to) - schedule->round_began < MIN_ROUND) return (struct step){0};
	nanoseconds allowance = (now - schedule->round_began) / ALLOWANCE_DIVISOR, longest = longest_sleep(schedule, now);
	bool may_end = schedule->busy >= schedule->window.from || schedule->window.to - schedule->window.from > schedule->window.from - schedule->round_began;
	if (may_end && step.gap > allowance) step = toward(allowance, true);
	if (step.sleep > longest) step.sleep = step.gap = step.gap > 2 * longest ? longest : step.sleep / 2;
	return step;
}

struct step schedule_next(const struct schedule *schedule, nanoseconds now) {
	bool before_window = schedule->busy < schedule->window.from;
	nanoseconds gap = (before_window ? schedule->window.from : schedule->busy + window_gap(schedule)) - now;
	struct step step = {gap, gap}, guard_step = within(guard(schedule) - now);
	if (schedule->may_poll) step = toward(gap, before_window && window_gap(schedule) < PUNCTUAL_GAP);
	if (guard_step.sleep < step.sleep) step = guard_step;
	if (schedule->may_poll) return speed_first(schedule, now, step);
	step.sleep = max(step.sleep, MIN_BLOCK_SLEEP);
	return step;
}
