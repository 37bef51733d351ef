#include "waiting/thread.h"

#include <stdlib.h>

#include "devices/current.h"

// A thread's state is kept under a pthread key, and not in a thread-local variable. On some systems those come
// out of a small store that other libraries need. A key also says when its thread ends.
static pthread_key_t key;
static bool has_key;

static void end_thread(void *thread) {
	struct thread *t = thread;
	thread_leave_call(t);
	counters_free_slot(t->waiter.slot);
	free(t);
}

bool threads_at_load(void) { return has_key = pthread_key_create(&key, end_thread) == 0; }

struct thread *known_thread(void) { return has_key ? pthread_getspecific(key) : NULL; }

COLD_PATH static struct thread *new_thread(void) {
	struct thread *t = has_key ? calloc(1, sizeof *t) : NULL;
	if (!t || pthread_setspecific(key, t) != 0) {
		free(t);
		return NULL;
	}
	t->launch_slot = t->waiter.slot = counters_take_slot();
	return t;
}

struct thread *this_thread(void) {
	struct thread *t = known_thread();
	return t ? t : new_thread();
}

COLD_PATH struct context *thread_check_context(struct thread *t) { return t->context = current_context(false); }

void thread_context_switched(void) {
	struct context *context = current_context(true);
	struct thread *t = this_thread();
	if (t) t->context = context;
}

void thread_count_wait(const struct thread *t) {
	COUNT(t->waiter.slot, waits[t->call.kind], 1);
	ADD_TOTAL(totals_of(t->call.source.context), waits, 1);
}

// show_waiting_since puts the start of a wait on the page, or 0 for none.
static void show_waiting_since(const struct thread *t, nanoseconds since) { STORE(SLOT(t->waiter.slot).waiting_since, since); }

void thread_enter_driver(struct thread *t) {
	t->state = IN_DRIVER;
	t->in_driver_since = clock_coarse();
	STORE(SLOT(t->waiter.slot).in_driver_since, t->in_driver_since);
}

// leave_driver counts a copy as a wait only if it took some time.
static void leave_driver(const struct thread *t) {
	nanoseconds length = clock_coarse() - t->in_driver_since;
	STORE(SLOT(t->waiter.slot).in_driver_since, 0);
	if (length <= 0) return;
	COUNT(t->waiter.slot, in_driver, length);
	add_time_in_driver(t->call.source.context, length);
	if (t->call.type == COPY_CALL) thread_count_wait(t);
}

void thread_begin_queries(struct thread *t, nanoseconds now) {
	t->state = QUERYING;
	show_waiting_since(t, now);
}

// A WAIT_CALL is counted as it begins, whether it pauses or not.
void thread_begin_wait(struct thread *t, nanoseconds earlier_wait, nanoseconds now) {
	if (t->state == NOT_WAITING) show_waiting_since(t, now);
	if (t->call.type != WAIT_CALL) thread_count_wait(t);
	t->state = POLLING;
	wait_begin(&t->wait, t->call.kind, t->call.source.context, earlier_wait, now);
}

void thread_schedule_wait(struct thread *t, nanoseconds now) {
	t->state = SCHEDULED;
	wait_make_schedule(&t->wait, &t->waiter, t->call.source, now);
}

// What was launched says nothing about the parts of a call after the first.
void thread_restart_wait(struct thread *t, nanoseconds earlier_wait, nanoseconds now) {
	if (t->state == POLLING) take_work(t->call.source, 0);
	t->call.source.type = UNKNOWN_SOURCE;
	wait_end(&t->wait, &t->waiter, t->wait.looked_at);
	if (t->call.type == UNKNOWN_CALL) thread_count_wait(t);
	t->state = POLLING;
	wait_begin(&t->wait, t->call.kind, t->call.source.context, earlier_wait, now);
}

void thread_return_to_queries(struct thread *t) {
	t->wait.learns = false; // the work has not ended
	wait_end(&t->wait, &t->waiter, t->wait.looked_at);
	t->state = QUERYING;
}

COLD_PATH static void stop_waiting(struct thread *t, nanoseconds at) {
	if (has_wait(t)) wait_end(&t->wait, &t->waiter, at);
	if (t->state == IN_DRIVER) leave_driver(t);
	if (t->state != NOT_WAITING) show_waiting_since(t, 0);
	t->state = NOT_WAITING;
	t->call.type = UNKNOWN_CALL;
}

void thread_finish_call(struct thread *t) { stop_waiting(t, has_wait(t) ? clock_now() : 0); }

void thread_leave_call(struct thread *t) { stop_waiting(t, t->wait.looked_at); }
