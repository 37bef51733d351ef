// One wait, from the first pause in it to its end: its prediction, its sleeps and its counts.
#pragma once

#include "counters/counters.h"
#include "waiting/launches.h"
#include "waiting/schedule.h"
#include "waiting/totals.h"

// struct waiter is what a thread keeps from one wait to the next.
struct waiter {
	slot_number slot;
	struct sleep_cost sleep_cost;
	nanoseconds last_ended, awake_since; // when the last wait ended, and the last one that slept

	// Sleeping up to a predicted end takes it on trust that the work will not end earlier. credit grows
	// with the time waited, and falls by the lateness when that was wrong. Below 0, nothing is trusted.
	nanoseconds credit;
};

struct wait {
	enum wait_kind kind;
	struct device_totals *totals;
	enum mode mode;           // at the latest pause; under keep, its time counts as the driver's
	nanoseconds began;        // the first pause
	nanoseconds earlier_wait; // the length of earlier waiting that counts as its own
	nanoseconds looked_at;    // when the latest pause returned, and the driver looked again
	nanoseconds last_busy_at; // the look before that, which found the work unfinished
	nanoseconds counted_to;   // how far its time is in the counters
	nanoseconds last_sleep;   // what the latest pause asked for, or 0
	bool slept;

	// These are set by wait_make_schedule.
	bool learns; // its work is known, and so is worth learning
	struct work work;
	nanoseconds origin; // from which the schedule's times count
	struct schedule schedule;
};

void wait_begin(struct wait *wait, enum wait_kind kind, const struct context *context, nanoseconds earlier_wait, nanoseconds now);

// wait_length returns how long the wait has lasted by its latest look, with the earlier waiting that counts as its own.
nanoseconds wait_length(const struct wait *wait);

// wait_make_schedule takes the work from the source, and predicts its end.
void wait_make_schedule(struct wait *wait, const struct waiter *waiter, struct source source, nanoseconds now);

// wait_next returns the step that the schedule asks for, under block or adaptive.
struct step wait_next(struct wait *wait, nanoseconds now);

// wait_step sleeps, if the step has a sleep.
void wait_step(struct wait *wait, struct waiter *waiter, struct step step, nanoseconds now);

// wait_end counts the rest of its time, and learns how long the work took. Under spin it learns nothing:
// a trial's periods of sleep would gain from what was seen so sharply, and seem cheaper than they are.
void wait_end(struct wait *wait, struct waiter *waiter, nanoseconds now);
