// When to look next. This is the styles Block and SpeedFirst of Go's package schedule, which
// gives the reasons. The same traces must come out the same in both.
#pragma once

#include "history.h"

// A round shorter than MIN_ROUND only polls. In a longer one, a sleep in which the work may end
// takes at most one part in ALLOWANCE_DIVISOR of the round so far.
#define MIN_ROUND (200 * MICROSECOND)
enum { ALLOWANCE_DIVISOR = 50 };

// struct schedule is that of one wait. Its times count from the same moment as its window's.
struct schedule {
	bool may_poll; // style SpeedFirst, rather than Block
	struct window window;
	nanoseconds round_began; // when the launches began, or the thread's last wait ended if that was later
	nanoseconds awake_since; // when the last wait that slept ended
	nanoseconds began, busy; // the first and the latest look that found the work unfinished
};

struct step {
	nanoseconds sleep; // with 0, look at once
	nanoseconds gap;   // to the look that was aimed at; lateness is learnt by it
};

struct step schedule_next(const struct schedule *schedule, nanoseconds now);

// lateness_observe records how late a step's sleep ended, for all threads.
void lateness_observe(struct step step, nanoseconds late);
