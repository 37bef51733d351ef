#include "pause.h"

#include <sched.h>

#include "context.h"
#include "counters.h"
#include "full_queue.h"
#include "wait.h"

// Where no wrapper says that a wait has ended, a gap between two pauses does. Those of one wait
// are under a microsecond apart, and separate waits about five or more. That holds only after
// brief sleeps: longer ones leave the driver's next look slow. An interrupt makes the same gap,
// twice a millisecond on a busy host. If each began the polling afresh, a long wait would never
// sleep, so the wait after a gap is credited with some of the time waited before it.
#define GAP_BETWEEN_WAITS (3 * MICROSECOND)
#define MAX_BRIEF_SLEEP (100 * MICROSECOND)

// struct thread is all that the pause knows. Only its own thread uses it.
static _Thread_local struct thread {
	struct call call;
	bool counted;                // this call has paused, and has been counted as a wait
	nanoseconds in_driver_since; // on the coarse clock, if this call's waiting is left to the driver; else 0
	nanoseconds returned_at;     // when the latest pause returned, if its call is in parts
	struct wait wait;
	struct full_queue queue;
} thread;

// unknown_call is what the pause assumes when it has not been told what is awaited.
static struct call unknown_call(enum call_type type, struct device *device) {
	return (struct call){.type = type, .kind = WAIT_OTHER, .source.device = device, .in_parts = true};
}

// The driver may wait without a pause, so a wait that is left to it is timed as a whole.
static void start_timing_driver(struct thread *t) {
	t->in_driver_since = clock_coarse();
	STORE(counters_slot()->in_driver_since, t->in_driver_since);
}

// stop_timing_driver returns the time that it has counted.
static nanoseconds stop_timing_driver(struct thread *t) {
	if (!t->in_driver_since) return 0;
	nanoseconds length = clock_coarse() - t->in_driver_since;
	t->in_driver_since = 0;
	STORE(counters_slot()->in_driver_since, 0);
	if (length > 0) COUNT(in_driver, length);
	return length;
}

// count_wait counts a wrapped call as one wait, however many parts it has.
static void count_wait(struct thread *t) {
	if (!t->counted) COUNT(waits[t->call.kind], 1);
	t->counted = t->call.type != OTHER_CALL;
}

void call_begin(struct call call) {
	struct thread *t = &thread;
	wait_end(&t->wait, t->wait.looked_at); // nothing has ended it yet if its call was not wrapped
	t->call = call;
	if (call.type != WAIT_CALL) full_queue_launching(&t->queue);
	if (call.type != LAUNCH_CALL && device_pause_style(call.source.device) == PAUSE_YIELDS) start_timing_driver(t);
}

CUresult call_end(CUresult result) {
	struct thread *t = &thread;
	nanoseconds in_driver = stop_timing_driver(t);
	if (t->call.type == LAUNCH_CALL) {
		if (t->wait.state != NOT_WAITING) full_queue_restart(&t->queue, t->wait.began);
	} else if (t->call.type == WAIT_CALL || t->counted || in_driver > 0) { // a copy need not have waited
		count_wait(t);
		if (t->wait.state != SCHEDULED) take_work(t->call.source, 0); // it has finished, and is no part of the next work
		full_queue_restart(&t->queue, 0);
	}
	if (t->wait.state != NOT_WAITING) wait_end(&t->wait, clock_now());
	t->call.type = OTHER_CALL;
	t->counted = false;
	return result;
}

// real_yield is the pause of a device whose waiting is left to the driver. A launch is timed only
// from here, since most never wait. One that finds its queue full pauses under every flag.
static int real_yield(struct thread *t) {
	if (t->call.type == LAUNCH_CALL && !t->counted) {
		count_wait(t);
		start_timing_driver(t);
	}
	return sched_yield();
}

static void begin_wait(struct thread *t, nanoseconds carried, nanoseconds now) {
	if (t->call.kind == WAIT_FULL_QUEUE && !function_has_paused(t->call.function)) {
		function_note_pause(t->call.function);
		t->call = unknown_call(LAUNCH_CALL, t->call.source.device);
	}
	count_wait(t);
	t->wait = wait_begin(t->call.kind, t->call.source, carried, now);
}

static struct step next_step(struct thread *t, enum pause_style style, nanoseconds now) {
	if (style == PAUSE_POLLS) return (struct step){0};
	if (t->call.kind == WAIT_FULL_QUEUE) return (struct step){.sleep = full_queue_sleep(&t->queue, now)};
	struct step step = wait_next(&t->wait, style, now);
	return t->call.in_parts && step.sleep > MAX_BRIEF_SLEEP ? (struct step){MAX_BRIEF_SLEEP, MAX_BRIEF_SLEEP} : step;
}

// To poll is to return at once. The real sched_yield would give a busy neighbour on the same
// core a whole time slice. The clock is read first and last, so that a gap between two pauses holds
// none of their own work, which is slow after a sleep.
int pause_between_looks(void) {
	nanoseconds now = clock_now();
	struct thread *t = &thread;
	if (t->call.type == OTHER_CALL) t->call = unknown_call(OTHER_CALL, last_current_device());
	enum pause_style style = device_pause_style(t->call.source.device);
	if (style == PAUSE_YIELDS) return real_yield(t);

	nanoseconds carried = 0;
	if (t->call.in_parts && now - t->returned_at >= GAP_BETWEEN_WAITS) {
		carried = wait_carry(&t->wait);
		wait_end(&t->wait, t->wait.looked_at);
	}
	if (t->wait.state == NOT_WAITING) begin_wait(t, carried, now);
	if (t->call.kind != WAIT_FULL_QUEUE && wait_needs_schedule(&t->wait, now)) {
		wait_make_schedule(&t->wait, now);
		now = clock_now(); // predicting takes long enough to make the next sleep late
	}
	wait_step(&t->wait, next_step(t, style, now), now);
	if (t->call.in_parts) t->returned_at = clock_now();
	return 0;
}
