#include "waiting/launches.h"

#include "counters/page.h"
#include "devices/owners.h"

enum { MAX_STREAMS = 256, MAX_EVENTS = 1024 };

// struct stream is what has been launched on a stream since the last wait. Each has a cache line to
// itself, since threads launch on different streams at once.
static _Atomic table_key stream_keys[MAX_STREAMS];
static struct stream {
	_Alignas(CACHE_LINE) _Atomic(struct context *) context;
	_Atomic nanoseconds began_at; // the first launch, or 0 with none since the last wait
	_Atomic uint64_t hash;        // of the launches
} streams[MAX_STREAMS];

// struct event is a copy of its stream as that was at the latest recording.
static _Atomic table_key event_keys[MAX_EVENTS];
static struct event {
	_Atomic table_key stream;
	_Atomic nanoseconds began_at, recorded_at;
	_Atomic uint64_t hash;
} events[MAX_EVENTS];

static struct stream *find_stream(table_key key) {
	int index = table_find(stream_keys, MAX_STREAMS, key);
	return index >= 0 ? &streams[index] : NULL;
}

static struct event *find_event(table_key key) {
	int index = table_find(event_keys, MAX_EVENTS, key);
	return index >= 0 ? &events[index] : NULL;
}

// best_guess chooses among the context that a handle is known to have, the current one, and the one that
// was started last. Any may be null.
static struct context *best_guess(struct context *known, struct context *current) {
	if (known) return known;
	return current ? current : context_latest();
}

struct context *context_of(table_key handle, struct context *current) { return best_guess(owner_of(handle), current); }

struct source stream_source(CUstream handle, struct context *current) {
	table_key key = stream_key(handle, current);
	return (struct source){STREAM_SOURCE, key, context_of(key, current)};
}

struct source event_source(CUevent handle, struct context *current) {
	return (struct source){EVENT_SOURCE, (uintptr_t)handle, context_of((uintptr_t)handle, current)};
}

struct source context_source(CUcontext handle, struct context *current) {
	struct context *context = best_guess(context_find(handle), current);
	return (struct source){CONTEXT_SOURCE, mix((uintptr_t)context, 1), context};
}

void forget_stream(CUstream handle) {
	table_remove(stream_keys, MAX_STREAMS, (uintptr_t)handle);
	owner_forget((uintptr_t)handle);
}

void forget_event(CUevent handle) {
	table_remove(event_keys, MAX_EVENTS, (uintptr_t)handle);
	owner_forget((uintptr_t)handle);
}

void note_new_stream(CUstream handle, struct context *current) {
	forget_stream(handle); // an earlier one with this handle may have gone with its context
	owner_note((uintptr_t)handle, current);
}

// begin_work notes the first launch since a wait.
COLD_PATH static struct stream *begin_work(table_key key, struct context *current) {
	struct stream *stream = &streams[table_add(stream_keys, MAX_STREAMS, key)];
	struct context *context = context_of(key, current);
	STORE(stream->context, context);
	STORE(stream->hash, (uintptr_t)context);
	STORE(stream->began_at, clock_now());
	return stream;
}

void note_launch(table_key key, uint64_t what, struct context *current) {
	struct stream *stream = find_stream(key);
	if (!stream || !LOAD(stream->began_at)) stream = begin_work(key, current);
	STORE(stream->hash, mix(LOAD(stream->hash), what));
}

void note_record(CUevent handle, table_key key, struct context *current) {
	owner_note((uintptr_t)handle, context_of(key, current));
	const struct stream *stream = find_stream(key);
	if (!stream) return;
	struct event *event = &events[table_add(event_keys, MAX_EVENTS, (uintptr_t)handle)];
	STORE(event->stream, key);
	STORE(event->began_at, LOAD(stream->began_at));
	STORE(event->recorded_at, clock_now());
	STORE(event->hash, LOAD(stream->hash));
}

uint64_t latest_work(struct source source) {
	const struct stream *stream = source.type == STREAM_SOURCE ? find_stream(source.key) : NULL;
	if (stream) return mix(LOAD(stream->hash), (uint64_t)LOAD(stream->began_at));
	const struct event *event = source.type == EVENT_SOURCE ? find_event(source.key) : NULL;
	return event ? (uint64_t)LOAD(event->recorded_at) : 0;
}

// take_launches moves a stream's launches into the work. Their hashes are added up, so that
// the order of several streams does not matter.
static void take_launches(struct stream *stream, struct work *work) {
	nanoseconds began_at = stream ? LOAD(stream->began_at) : 0;
	if (!began_at) return;
	STORE(stream->began_at, 0);
	work->began_at = min(work->began_at, began_at);
	work->signature += LOAD(stream->hash);
}

// An event's work is what its stream held when it was recorded. The stream starts afresh too.
static void take_recording(const struct event *event, struct work *work) {
	if (!event || !LOAD(event->stream)) return; // another thread may be filling the entry
	struct stream *stream = find_stream(LOAD(event->stream));
	if (stream) STORE(stream->began_at, 0);
	*work = (struct work){
		.signature = LOAD(event->hash),
		.source = LOAD(event->stream),
		.began_at = LOAD(event->began_at),
		.queued_at = LOAD(event->recorded_at),
	};
}

// take_all_launches goes by the keys, which fill far fewer cache lines than the streams.
static void take_all_launches(const struct context *context, struct work *work) {
	for (int i = 0; i < MAX_STREAMS; i++) {
		if (LOAD(stream_keys[i]) && LOAD(streams[i].context) == context) take_launches(&streams[i], work);
	}
}

struct work take_work(struct source source, nanoseconds began) {
	struct work work = {.source = source.key, .began_at = began, .queued_at = began};
	if (source.type == STREAM_SOURCE) take_launches(find_stream(source.key), &work);
	if (source.type == EVENT_SOURCE) take_recording(find_event(source.key), &work);
	if (source.type == CONTEXT_SOURCE) take_all_launches(source.context, &work);
	work.signature = mix(work.signature ? work.signature : work.source, source.type);
	return work;
}
