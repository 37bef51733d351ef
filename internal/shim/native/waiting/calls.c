#include "waiting/calls.h"

void call_begin(struct thread *t, const struct call *call) {
	thread_leave_call(t); // nothing has ended a call that was not wrapped, or a loop of queries
	t->call = *call;
	if (call->type == WAIT_CALL) thread_count_wait(t);
	if (context_pause_mode(call->source.context) == MODE_KEEP) thread_enter_driver(t);
}

void call_end(struct thread *t) {
	if (t->call.type == WAIT_CALL || has_wait(t)) { // a copy need not have waited
		if (t->state != SCHEDULED) take_work(t->call.source, 0); // it has finished, and is no part of the next work
		t->queue.waited = 0;
	}
	thread_finish_call(t);
}

COLD_PATH void launch_end_wait(struct thread *t) {
	if (has_wait(t) && t->call.kind == WAIT_FULL_QUEUE) t->queue = (struct full_queue){.waited = wait_length(&t->wait)};
	thread_finish_call(t);
}
