#include "pause.h"

#include <sched.h>

#include "context.h"
#include "counters.h"
#include "full_queue.h"
#include "wait.h"

// Where no wrapper says that a wait has ended, a gap between two pauses does. Those of one wait
// are under a microsecond apart, and separate waits about five or more. That holds only after
// brief sleeps: longer ones leave the driver's next look slow.
#define GAP_BETWEEN_WAITS (3 * MICROSECOND)
#define MAX_BRIEF_SLEEP (100 * MICROSECOND)

static _Thread_local struct thread {
	struct call call;
	bool paused;                 // in this call
	nanoseconds in_driver_since; // on the coarse clock, if this call's waiting is left to the driver; else 0
	struct wait wait;
	struct full_queue queue;
} thread;

// unknown_call is what the pause assumes when it has not been told what is awaited.
static struct call unknown_call(enum call_type type, struct device *device) {
	return (struct call){.type = type, .kind = WAIT_OTHER, .source.device = device, .in_parts = true};
}

void call_begin(struct call call) {
	struct thread *t = &thread;
	wait_end(&t->wait, t->wait.looked_at); // one in a call that is not wrapped
	t->call = call;
	t->paused = false;
	t->in_driver_since = 0;
	if (call.type != WAIT_CALL) full_queue_launching(&t->queue);
	if (call.type != LAUNCH_CALL && device_pause_mode(call.source.device) == MODE_KEEP) {
		t->in_driver_since = clock_coarse();
		STORE(counters_slot()->in_driver_since, t->in_driver_since);
	}
}

CUresult call_end(CUresult result) {
	struct thread *t = &thread;
	nanoseconds in_driver = t->in_driver_since ? clock_coarse() - t->in_driver_since : 0;
	if (t->in_driver_since) STORE(counters_slot()->in_driver_since, 0);
	if (in_driver > 0) COUNT(in_driver, in_driver);

	bool waited = t->call.type == WAIT_CALL || t->paused || in_driver > 0;
	if (waited && !t->paused) COUNT(waits[t->call.kind], 1);
	if (waited && t->call.type == LAUNCH_CALL) {
		full_queue_restart(&t->queue, t->wait.began);
	} else if (waited) {
		if (t->wait.state != SCHEDULED) take_work(t->call.source, 0); // it has finished, and is no part of the next work
		full_queue_restart(&t->queue, 0);
	}
	if (t->wait.state != NOT_WAITING) wait_end(&t->wait, clock_now());
	t->call.type = OTHER_CALL;
	t->paused = false;
	t->in_driver_since = 0;
	return result;
}

// begin_wait counts a wrapped call as one wait, however many parts it has.
static void begin_wait(struct thread *t, nanoseconds now) {
	if (t->call.kind == WAIT_FULL_QUEUE) {
		bool paused_before = full_queue_note_pause(t->call.function);
		if (!paused_before) t->call = unknown_call(LAUNCH_CALL, t->call.source.device);
	}
	if (!t->paused) COUNT(waits[t->call.kind], 1);
	t->paused = t->call.type != OTHER_CALL;
	t->wait = wait_begin(t->call.kind, t->call.source, now);
}

static struct step next_step(struct thread *t, enum mode mode, nanoseconds now) {
	if (mode == MODE_SPIN) return (struct step){0};
	if (t->call.kind == WAIT_FULL_QUEUE) return (struct step){.sleep = full_queue_sleep(&t->queue, now)};
	struct step step = wait_next(&t->wait, mode, now);
	return t->call.in_parts && step.sleep > MAX_BRIEF_SLEEP ? (struct step){MAX_BRIEF_SLEEP, MAX_BRIEF_SLEEP} : step;
}

// To poll is to return at once. The real sched_yield would give a busy neighbour on the same
// core a whole time slice.
int pause_between_looks(void) {
	struct thread *t = &thread;
	if (t->call.type == OTHER_CALL) t->call = unknown_call(OTHER_CALL, last_current_device());
	enum mode mode = device_pause_mode(t->call.source.device);
	if (mode == MODE_KEEP) return sched_yield();

	nanoseconds now = clock_now();
	if (t->call.in_parts && now - t->wait.looked_at >= GAP_BETWEEN_WAITS) wait_end(&t->wait, t->wait.looked_at);
	if (t->wait.state == NOT_WAITING) begin_wait(t, now);
	if (t->call.kind != WAIT_FULL_QUEUE && wait_needs_schedule(&t->wait, now)) {
		wait_make_schedule(&t->wait, now);
		now = clock_now(); // which took a while
	}
	wait_step(&t->wait, next_step(t, mode, now), now);
	return 0;
}
