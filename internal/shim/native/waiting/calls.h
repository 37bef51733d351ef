// What a wrapper tells the pause of the call that it makes.
#pragma once

#include "waiting/thread.h"

// count_launch notes anything that is queued on a stream. what tells one launch from another.
static inline void count_launch(struct thread *t, table_key stream, uint64_t what) {
	note_launch(stream, what, t->context);
	COUNT(t->launch_slot, launches, 1);
	t->queue.launches++;
}

// call_begin comes just before the driver's call for a wait or a copy, and call_end just after it.
// If a profiler's callback makes a call inside another, the rest of the outer one is an UNKNOWN_CALL.
// A call that the program leaves by longjmp or an exception ends when the thread's next one begins.
void call_begin(struct thread *t, const struct call *call);
void call_end(struct thread *t);

// launch_begin and launch_end do the same for a launch, and as little as they can: a loop of tiny
// kernels notices each nanosecond.
static inline void launch_begin(struct thread *t, CUstream stream, uint64_t function, uint64_t size) {
	if (t->state != NOT_WAITING) thread_leave_call(t);
	t->call.type = LAUNCH_CALL;
	t->call.source.key = stream_key(stream, thread_context(t));
	t->call.function = function;
	count_launch(t, t->call.source.key, function + size);
}

void launch_end_wait(struct thread *t);

static inline void launch_end(struct thread *t) {
	if (t->state != NOT_WAITING) launch_end_wait(t);
	t->call.type = UNKNOWN_CALL;
}

// ANNOUNCED is the body of a wrapper. It makes the driver's call between call_begin and call_end.
// The first argument is a struct call, and may use the variable thread.
#define ANNOUNCED(described, driver_call) \
	struct thread *thread = this_thread(); \
	if (!thread) return driver_call; \
	const struct call call = described; \
	call_begin(thread, &call); \
	CUresult result = driver_call; \
	call_end(thread); \
	return result;
