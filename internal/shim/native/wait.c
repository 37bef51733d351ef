#include "wait.h"

#include "counters.h"

// Even a copy of four bytes pauses, for a few microseconds. Such waits end before the schedule
// begins, so they touch nothing that other threads use.
#define FIRST_POLL (10 * MICROSECOND)

// With this many other threads waiting for work that fills the GPU, it does not stand idle
// while one wakes late, so polling would gain nothing.
enum { MIN_OTHER_WAITERS = 2 };

// Polling is counted this often, so that a long wait shows before it ends.
#define COUNT_INTERVAL MILLISECOND

// MAX_CARRY limits how long short waits may sleep after a long one.
#define MAX_CARRY (10 * MILLISECOND)

// When the thread's last wait ended, and the last one that slept.
static _Thread_local nanoseconds last_end, awake_since;

struct wait wait_begin(enum wait_kind kind, struct source source, nanoseconds carried, nanoseconds now) {
	return (struct wait){.state = POLLING, .kind = kind, .source = source, .carried = carried, .began = now, .looked_at = now, .counted_to = now};
}

bool wait_needs_schedule(const struct wait *wait, nanoseconds now) { return wait->state == POLLING && now - wait->began >= FIRST_POLL; }

void wait_make_schedule(struct wait *wait, nanoseconds now) {
	wait->state = SCHEDULED;
	wait->work = take_work(wait->source, wait->began);
	if (wait->work.fills_gpu) wait->source.device->busy_waiters++;
	struct prediction prediction = {.origin = wait->began};
	if (wait->source.type != UNKNOWN_SOURCE) prediction = predict(wait->work, now);
	wait->origin = prediction.origin;
	wait->schedule = (struct schedule){
		.window = prediction.window,
		.round_began = max(wait->work.began_at, last_end) - wait->carried - wait->origin,
		.awake_since = awake_since - wait->origin,
		.began = wait->looked_at - wait->origin,
	};
}

struct step wait_next(struct wait *wait, enum pause_style style, nanoseconds now) {
	if (wait->state != SCHEDULED) return (struct step){0};
	bool others_keep_it_busy = wait->work.fills_gpu && LOAD(wait->source.device->busy_waiters) > MIN_OTHER_WAITERS;
	wait->schedule.may_poll = style == PAUSE_ADAPTS && !others_keep_it_busy;
	wait->schedule.busy = wait->looked_at - wait->origin;
	return schedule_next(&wait->schedule, now - wait->origin);
}

static void count_polling(struct wait *wait, nanoseconds now) {
	COUNT(polling[wait->kind], now - wait->counted_to);
	wait->counted_to = now;
}

void wait_step(struct wait *wait, struct step step, nanoseconds now) {
	if (step.sleep > 0 || now - wait->counted_to >= COUNT_INTERVAL) count_polling(wait, now);
	wait->busy_at = wait->looked_at;
	wait->looked_at = now;
	if (step.sleep <= 0) return;
	bool whole = clock_sleep(step.sleep);
	wait->looked_at = wait->counted_to = clock_now();
	wait->slept = true;
	COUNT(asleep[wait->kind], max(wait->looked_at - now - clock_sleep_cost(), 0));
	if (whole && step.gap > 0) lateness_observe(step, wait->looked_at - now - step.sleep);
}

nanoseconds wait_carry(const struct wait *wait) {
	if (wait->state == NOT_WAITING) return 0;
	nanoseconds round = wait->carried + wait->looked_at - wait->began;
	nanoseconds needed = max((wait->looked_at - wait->busy_at) * ALLOWANCE_DIVISOR, MIN_ROUND);
	return min(max(round - needed, 0), MAX_CARRY);
}

void wait_end(struct wait *wait, nanoseconds now) {
	if (wait->state == NOT_WAITING) return;
	count_polling(wait, now);
	if (wait->state == SCHEDULED) {
		if (wait->work.fills_gpu) wait->source.device->busy_waiters--;
		if (wait->source.type != UNKNOWN_SOURCE) learn(wait->work, (struct span){wait->busy_at, now});
	}
	last_end = now;
	if (wait->slept) awake_since = now;
	wait->state = NOT_WAITING;
}
