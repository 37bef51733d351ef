#include "waiting/wait.h"

// Polling is counted this often, so that a long wait shows before it ends.
#define COUNT_INTERVAL MILLISECOND

// Wrong predictions may cost one part in CREDIT_DIVISOR of the time waited. MAX_CREDIT covers a
// few of them in short waits, so that one alone changes nothing.
enum { CREDIT_DIVISOR = 200 };
#define MAX_CREDIT (3 * WARM_SLEEP)

void wait_begin(struct wait *wait, enum wait_kind kind, const struct context *context, nanoseconds earlier_wait, nanoseconds now) {
	*wait = (struct wait){.kind = kind, .totals = totals_of(context), .earlier_wait = earlier_wait, .began = now, .looked_at = now, .counted_to = now};
}

nanoseconds wait_length(const struct wait *wait) { return wait->earlier_wait + wait->looked_at - wait->began; }

void wait_make_schedule(struct wait *wait, const struct waiter *waiter, struct source source, nanoseconds now) {
	struct prediction prediction = {.origin = wait->began};
	wait->learns = source.type != UNKNOWN_SOURCE;
	if (wait->learns) {
		wait->work = take_work(source, wait->began);
		prediction = predict(wait->work, now);
	}
	wait->origin = prediction.origin;
	wait->schedule = (struct schedule){
		.window = prediction.window,
		.trusted = waiter->credit >= 0,
		.began = wait->began - wait->origin,
		.earlier_wait = wait->earlier_wait,
		.last_ended = waiter->last_ended - wait->origin,
		.awake_since = waiter->awake_since - wait->origin,
	};
}

struct step wait_next(struct wait *wait, nanoseconds now) {
	wait->schedule.last_busy_at = wait->looked_at - wait->origin;
	return (wait->mode == MODE_BLOCK ? schedule_block : schedule_adaptive)(&wait->schedule, now - wait->origin);
}

static void count_polling(struct wait *wait, const struct waiter *waiter, nanoseconds now) {
	if (wait->mode == MODE_KEEP) {
		COUNT(waiter->slot, in_driver, now - wait->counted_to);
	} else {
		COUNT(waiter->slot, polling[wait->kind], now - wait->counted_to);
	}
	ADD_TOTAL(wait->totals, polling, now - wait->counted_to);
	STORE(SLOT(waiter->slot).looked_at, now);
	wait->counted_to = now;
}

void wait_step(struct wait *wait, struct waiter *waiter, struct step step, nanoseconds now) {
	if (step.sleep > 0 || now - wait->counted_to >= COUNT_INTERVAL) count_polling(wait, waiter, now);
	wait->last_busy_at = wait->looked_at;
	wait->looked_at = now;
	wait->last_sleep = step.sleep;
	if (step.sleep <= 0) return;
	bool whole = clock_sleep(step.sleep, &waiter->sleep_cost);
	wait->looked_at = wait->counted_to = clock_now();
	wait->slept = true;
	nanoseconds asleep = max(wait->looked_at - now - waiter->sleep_cost.recent, 0);
	COUNT(waiter->slot, asleep[wait->kind], asleep);
	ADD_TOTAL(wait->totals, asleep, asleep);
	if (whole && step.until_next_look > 0) lateness_observe(step, wait->looked_at - now - step.sleep);
}

// cost_of_trust is how late the wait may have been for having relied on its prediction.
static nanoseconds cost_of_trust(const struct wait *wait, nanoseconds now) {
	bool ended_early = now - wait->origin < wait->schedule.window.from;
	return wait->mode == MODE_ADAPTIVE && wait->schedule.trusted && ended_early ? wait->last_sleep : 0;
}

void wait_end(struct wait *wait, struct waiter *waiter, nanoseconds now) {
	count_polling(wait, waiter, now);
	waiter->last_ended = now;
	if (wait->slept) waiter->awake_since = now;
	if (!mode_sleeps(wait->mode)) return;
	if (wait->learns) learn(wait->work, (struct span){wait->last_busy_at, now});
	nanoseconds earned = (now - wait->began) / CREDIT_DIVISOR;
	waiter->credit = min(waiter->credit + earned, MAX_CREDIT) - cost_of_trust(wait, now);
}
