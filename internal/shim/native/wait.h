// One wait of a thread, from the driver's first pause in it to its end: its prediction, its
// sleeps and its counts.
#pragma once

#include "launches.h"
#include "schedule.h"

struct wait {
	// NOT_WAITING becomes POLLING at wait_begin. That becomes SCHEDULED at wait_make_schedule, which
	// takes the work from the source, and which short waits and full queues never reach.
	// Either becomes NOT_WAITING at wait_end.
	enum { NOT_WAITING, POLLING, SCHEDULED } state;
	enum wait_kind kind;
	struct source source;
	nanoseconds began;      // the first pause
	nanoseconds looked_at;  // when the latest pause returned, and the driver looked again
	nanoseconds busy_at;    // the look before that, which found the work unfinished
	nanoseconds counted_to; // how far its time is in the counters
	nanoseconds carried;    // what the wait before it has added to its round
	bool slept;

	struct work work;
	nanoseconds origin; // from which the schedule's times count
	struct schedule schedule;
};

struct wait wait_begin(enum wait_kind kind, struct source source, nanoseconds carried, nanoseconds now);

// A wait gets its schedule once it has outlasted the shortest ones.
bool wait_needs_schedule(const struct wait *wait, nanoseconds now);
void wait_make_schedule(struct wait *wait, nanoseconds now);

// wait_next returns the step that the wait's schedule asks for.
struct step wait_next(struct wait *wait, enum pause_style style, nanoseconds now);

// wait_step sleeps, if the step has a sleep.
void wait_step(struct wait *wait, struct step step, nanoseconds now);

// wait_carry is for a wait that may or may not have ended at its latest look. It returns what the
// next wait may add to its round, the time of which the schedule may lose about 1%. That is the time
// waited, less the part whose 1% an end at that look would have used up. So a run of waits loses no
// more than one wait may, and a long wait that only seemed to end goes on sleeping. It returns 0 in
// the state NOT_WAITING.
nanoseconds wait_carry(const struct wait *wait);

// wait_end learns how long the work took. It does nothing in the state NOT_WAITING.
void wait_end(struct wait *wait, nanoseconds now);
