// Steps from one look to the next, which allow for how late this host's sleeps end.
#pragma once

#include "base/clock.h"

// MIN_SLEEP is about what two context switches cost, so a shorter sleep saves nothing.
#define MIN_SLEEP (10 * MICROSECOND)

struct step {
	nanoseconds sleep;           // with 0, look at once
	nanoseconds until_next_look; // the time to the look that was aimed at; lateness is learnt for each such length
};

#define POLL ((struct step){0})

// step_to sleeps for the whole gap to a look, and so may be late. It polls where a sleep is not worth it.
struct step step_to(nanoseconds gap);

// punctual_step_to stops short, so that the look is neared in ever shorter sleeps, and then by polling.
struct step punctual_step_to(nanoseconds gap);

// sleep_within never polls, and sleeps for the gap less the usual lateness.
struct step sleep_within(nanoseconds gap);

// lateness_observe records how late a step's sleep ended, for all threads.
void lateness_observe(struct step step, nanoseconds late);
