// What has been launched on each stream since it was last waited for, and what each
// event was recorded behind. All of it is hints: none takes a lock, and any may be lost.
#pragma once

#include "devices/context.h"
#include "waiting/prediction.h"

// A launch takes only a few microseconds, in which the driver pushes the shim out of the processor's
// caches. COLD_PATH keeps a function out of the path that every launch takes.
#define COLD_PATH __attribute__((noinline))

// struct source is where the work that a call waits for comes from.
struct source {
	enum { UNKNOWN_SOURCE, STREAM_SOURCE, EVENT_SOURCE, CONTEXT_SOURCE } type;
	table_key key;           // tells it from others of its type
	struct context *context; // or null
};

// Where these take current, that is the thread's context, and may be null. No stream is the null one: see EXPLICIT.

// stream_key tells streams apart. The two default ones differ in each context, and one of them on each thread.
static inline table_key stream_key(CUstream stream, const struct context *current) {
	if (stream == CU_STREAM_LEGACY) return mix((uintptr_t)current, 0);
	return stream == CU_STREAM_PER_THREAD ? mix((uintptr_t)current, (uintptr_t)pthread_self()) : (uintptr_t)stream;
}

// context_of returns the context that a stream's key or an event is known to have, or else a guess, or null.
struct context *context_of(table_key handle, struct context *current);

struct source stream_source(CUstream stream, struct context *current);
struct source event_source(CUevent event, struct context *current);
struct source context_source(CUcontext context, struct context *current); // null is the current one

void note_new_stream(CUstream stream, struct context *current);
void forget_stream(CUstream stream);
void forget_event(CUevent event);

// note_launch comes before anything is queued on a stream. what tells one launch from another.
void note_launch(table_key stream, uint64_t what, struct context *current);

// note_record follows a recording that succeeded.
void note_record(CUevent event, table_key stream, struct context *current);

// latest_work returns a value that changes when a stream gets more work, or an event is recorded again.
uint64_t latest_work(struct source source);

// take_work returns the work for a wait that began at the given time, and starts the next work afresh.
struct work take_work(struct source source, nanoseconds began);
