#include "waiting/pause.h"

#include <sched.h>

// Even a copy of four bytes pauses, for a few microseconds. Such waits end before they get a schedule.
#define FIRST_POLL (10 * MICROSECOND)

// In a call that may have parts, a gap between two pauses is all that shows the end of a wait.
// Those of one wait are under a microsecond apart, and separate waits about five or more. That holds
// only after brief sleeps: longer ones leave the driver's next look slow.
#define GAP_BETWEEN_WAITS (3 * MICROSECOND)
#define MAX_BRIEF_SLEEP (100 * MICROSECOND)

// No interrupt makes a gap of LONG_GAP, so in a call that nothing else ends, the wait is over.
#define LONG_GAP (10 * MILLISECOND)

// MAX_EARLIER_WAIT limits how long short waits may go on sleeping after a long one.
#define MAX_EARLIER_WAIT (10 * MILLISECOND)

// unknown_call returns what the pause assumes when it has not been told what is awaited.
static struct call unknown_call(enum call_type type, struct context *context) {
	return (struct call){.type = type, .kind = WAIT_OTHER, .source.context = context, .in_parts = true};
}

// wait_to_keep returns the waiting time to keep if this gap was only an interrupt, of which a busy host has
// two in a millisecond. Without it, a long wait would go back to polling. The gap may also have been the
// end of a wait, so the time that was needed to allow the latest step is used up, and is not kept.
static nanoseconds wait_to_keep(const struct wait *wait) {
	return clamp(wait_length(wait) - min_wait_for_step(wait->looked_at - wait->last_busy_at), 0, MAX_EARLIER_WAIT);
}

// paused_launch describes a launch that has paused. Its wrapper leaves that undone, since most launches never pause.
static struct call paused_launch(const struct thread *t) {
	struct context *context = context_of(t->call.source.key, t->context);
	if (!function_pauses_again(t->call.function)) return unknown_call(LAUNCH_CALL, context);
	return (struct call){LAUNCH_CALL, WAIT_FULL_QUEUE, .source.context = context};
}

static void begin_wait(struct thread *t, nanoseconds now) {
	if (t->call.type == UNKNOWN_CALL) t->call = unknown_call(UNKNOWN_CALL, t->context);
	if (t->call.type == LAUNCH_CALL) t->call = paused_launch(t);
	if (t->call.kind != WAIT_FULL_QUEUE) t->queue.waited = 0;
	thread_begin_wait(t, full_queue_waited(&t->queue), now);
}

// find_wait gives the thread the wait that this pause belongs to.
static void find_wait(struct thread *t, nanoseconds now) {
	nanoseconds gap = now - t->wait.looked_at;
	bool was_left = has_wait(t) && gap >= (t->call.type == UNKNOWN_CALL ? LONG_GAP : MAX_SILENCE_MS * MILLISECOND);
	if (was_left || t->call.type == QUERY_LOOP) thread_leave_call(t);
	if (!has_wait(t)) {
		begin_wait(t, now);
	} else if (t->call.in_parts && gap >= GAP_BETWEEN_WAITS) {
		thread_restart_wait(t, wait_to_keep(&t->wait), now);
	}
}

// longest_sleep_in returns a limit for the calls whose wait is told from what follows it by time alone.
static nanoseconds longest_sleep_in(const struct call *call) {
	if (call->in_parts) return MAX_BRIEF_SLEEP;
	return call->type == QUERY_LOOP ? WARM_SLEEP : INT64_MAX;
}

static struct step next_step(struct thread *t, enum mode mode, nanoseconds now) {
	if (!mode_sleeps(mode)) return POLL;
	if (t->call.kind == WAIT_FULL_QUEUE) return (mode == MODE_BLOCK ? schedule_block_launch : schedule_adaptive_launch)(wait_length(&t->wait));
	if (t->state != SCHEDULED) return POLL;
	struct step step = wait_next(&t->wait, now);
	nanoseconds longest = longest_sleep_in(&t->call);
	return step.sleep > longest ? (struct step){longest, longest} : step;
}

bool pause_once(struct thread *t, enum mode mode, nanoseconds now) {
	t->wait.mode = mode;
	bool needs_schedule = t->state == POLLING && mode_sleeps(mode) && t->call.kind != WAIT_FULL_QUEUE;
	if (needs_schedule && now - t->wait.began >= FIRST_POLL) {
		thread_schedule_wait(t, now);
		now = clock_now(); // predicting takes long enough to make the next sleep late
	}
	struct step step = next_step(t, mode, now);
	wait_step(&t->wait, &t->waiter, step, now);
	return step.sleep > 0;
}

// would_yield says what the driver would have done without the shim. If not, a pause that does not sleep
// returns at once: the real sched_yield would give a busy neighbour on the same core a whole time slice.
static bool would_yield(const struct call *call, enum mode mode) {
	if (mode == MODE_KEEP || call->kind == WAIT_FULL_QUEUE) return true;
	return context_choice(call->source.context)->bits == CU_CTX_SCHED_YIELD;
}

// The clock is read first and last, so that a gap between two pauses holds none of their own work,
// which is slow after a sleep.
int pause_between_looks(void) {
	nanoseconds now = clock_now();
	struct thread *t = known_thread();
	if (!t && context_for_unseen_waits()) t = this_thread();
	if (!t || t->state == IN_DRIVER) return sched_yield();
	find_wait(t, now);
	if (t->call.kind == WAIT_FULL_QUEUE) note_full_queue(now);
	if (t->call.type == UNKNOWN_CALL && !t->context) t->call.source.context = context_for_unseen_waits();
	enum mode mode = context_pause_mode(t->call.source.context);
	if (!pause_once(t, mode, now) && would_yield(&t->call, mode)) sched_yield();
	if (t->call.in_parts) t->wait.looked_at = clock_now();
	return 0;
}
