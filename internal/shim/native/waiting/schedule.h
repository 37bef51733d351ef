// When to look next. Two things ask for looks, and the earlier wins. The prediction aims at the
// window in which past waits say that the work will end. Guard looks catch a wrong prediction,
// and thin out as the wait goes on.
//
// A sleep costs a program speed in two ways: it may outlast the work, and it lets the core go cold,
// which slows the host's code after the wait. The mode adaptive limits both to about 1% of the time
// waited, and polls where it cannot. The mode block never polls.
#pragma once

#include "waiting/history.h"
#include "waiting/lateness.h"

// WARM_SLEEP is the longest that keeps a core warm. Waking from a longer one takes several times the CPU.
#define WARM_SLEEP (150 * MICROSECOND)

// struct schedule is what decides the looks of one wait. Its times count from the same moment as its window's.
struct schedule {
	struct window window;
	bool trusted;             // the work will not end before the window, as far as recent waits show
	nanoseconds began;        // the first look that found the work unfinished
	nanoseconds last_busy_at; // the latest such look
	nanoseconds earlier_wait; // the length of earlier waiting that counts as this wait's own
	nanoseconds last_ended;   // when the thread's last wait ended
	nanoseconds awake_since;  // when the thread's last wait that slept ended
};

struct step schedule_adaptive(const struct schedule *schedule, nanoseconds now);
struct step schedule_block(const struct schedule *schedule, nanoseconds now);

// These two are for a launch that finds its queue full, given how long such launches have waited.
// Nothing predicts when the queue will have room.
struct step schedule_adaptive_launch(nanoseconds waited);
struct step schedule_block_launch(nanoseconds waited);

// min_wait_for_step returns how long adaptive must have waited before it takes a step of this
// length, when the work may end during it.
nanoseconds min_wait_for_step(nanoseconds step);
