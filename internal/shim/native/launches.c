#include "launches.h"

#include "context.h"

enum { MAX_STREAMS = 256, MAX_EVENTS = 1024 };

// A grid of this many blocks has about one for each multiprocessor of a large GPU.
enum { WIDE_GRID = 128 };

// struct stream is what has been launched on one since the last wait. Each has a cache line to
// itself, since threads launch on different streams at once.
static _Atomic table_key stream_keys[MAX_STREAMS];
static struct stream {
	_Alignas(CACHE_LINE) _Atomic(struct device *) device;
	_Atomic nanoseconds began_at; // the first launch, or 0 with none since the last wait
	_Atomic uint64_t hash;        // of the launches
	_Atomic int64_t wide_excess;  // the number of wide kernels, less that of the other kernels
} streams[MAX_STREAMS];

// struct event is a copy of its stream as that was at the latest recording.
static _Atomic table_key event_keys[MAX_EVENTS];
static struct event {
	_Atomic(struct device *) device;
	_Atomic table_key stream;
	_Atomic nanoseconds began_at, recorded_at;
	_Atomic uint64_t hash;
	_Atomic int64_t wide_excess;
} events[MAX_EVENTS];

static struct stream *find_stream(table_key key) {
	int index = table_find(stream_keys, MAX_STREAMS, key);
	return index >= 0 ? &streams[index] : NULL;
}

static struct event *find_event(table_key key) {
	int index = table_find(event_keys, MAX_EVENTS, key);
	return index >= 0 ? &events[index] : NULL;
}

// best_guess chooses among the device that a handle was seen on, the current one, and the one that
// was started last. Any may be null.
static struct device *best_guess(struct device *seen, struct device *current) {
	if (seen) return seen;
	return current ? current : device_latest();
}

// The two default streams are different ones on each device, and one of them on each thread.
struct source stream_source(CUstream handle) {
	struct device *current = current_device();
	if (handle == CU_STREAM_LEGACY) return (struct source){STREAM_SOURCE, mix((uintptr_t)current, 0), current};
	if (handle == CU_STREAM_PER_THREAD) return (struct source){STREAM_SOURCE, mix((uintptr_t)current, (uintptr_t)pthread_self()), current};
	const struct stream *stream = find_stream((uintptr_t)handle);
	return (struct source){STREAM_SOURCE, (uintptr_t)handle, best_guess(stream ? LOAD(stream->device) : NULL, current)};
}

struct source event_source(CUevent handle) {
	const struct event *event = find_event((uintptr_t)handle);
	return (struct source){EVENT_SOURCE, (uintptr_t)handle, best_guess(event ? LOAD(event->device) : NULL, current_device())};
}

struct source context_source(CUcontext handle) {
	struct device *device = best_guess(context_device(handle), current_device());
	return (struct source){DEVICE_SOURCE, mix((uintptr_t)device, 1), device};
}

static struct stream *start_stream(table_key key, struct device *device) {
	struct stream *stream = &streams[table_add(stream_keys, MAX_STREAMS, key)];
	STORE(stream->device, device);
	STORE(stream->began_at, 0);
	return stream;
}

void note_new_stream(CUstream handle) { start_stream((uintptr_t)handle, current_device()); }

static struct stream *add_to_stream(struct source source, uint64_t what) {
	struct stream *stream = find_stream(source.key);
	if (!stream) stream = start_stream(source.key, source.device);
	if (!LOAD(stream->began_at)) {
		STORE(stream->hash, (uintptr_t)source.device);
		STORE(stream->wide_excess, 0);
		STORE(stream->began_at, clock_now());
	}
	STORE(stream->hash, mix(LOAD(stream->hash), what));
	return stream;
}

void note_launch(struct source source, uint64_t what, uint64_t blocks) {
	struct stream *stream = add_to_stream(source, what);
	if (blocks > 0) STORE(stream->wide_excess, LOAD(stream->wide_excess) + (blocks >= WIDE_GRID ? 1 : -1));
}

void note_record(CUevent handle, struct source source) {
	if (!handle) return;
	const struct stream *stream = add_to_stream(source, 0);
	struct event *event = &events[table_add(event_keys, MAX_EVENTS, (uintptr_t)handle)];
	STORE(event->device, source.device);
	STORE(event->stream, source.key);
	STORE(event->began_at, LOAD(stream->began_at));
	STORE(event->recorded_at, clock_now());
	STORE(event->hash, LOAD(stream->hash));
	STORE(event->wide_excess, LOAD(stream->wide_excess));
}

// take_launches moves a stream's launches into the work. Their hashes are added up, so that
// the order of several streams does not matter.
static void take_launches(struct stream *stream, struct work *work) {
	nanoseconds began_at = stream ? LOAD(stream->began_at) : 0;
	if (!began_at) return;
	STORE(stream->began_at, 0);
	work->began_at = min(work->began_at, began_at);
	work->signature += LOAD(stream->hash);
	work->fills_gpu |= LOAD(stream->wide_excess) > 0;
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
		.fills_gpu = LOAD(event->wide_excess) > 0,
	};
}

// take_all_launches goes by the keys, which fill far fewer cache lines than the streams.
static void take_all_launches(const struct device *device, struct work *work) {
	for (int i = 0; i < MAX_STREAMS; i++) {
		if (LOAD(stream_keys[i]) && LOAD(streams[i].device) == device) take_launches(&streams[i], work);
	}
}

struct work take_work(struct source source, nanoseconds began) {
	struct work work = {.source = source.key, .began_at = began, .queued_at = began};
	if (source.type == STREAM_SOURCE) take_launches(find_stream(source.key), &work);
	if (source.type == EVENT_SOURCE) take_recording(find_event(source.key), &work);
	if (source.type == DEVICE_SOURCE) take_all_launches(source.device, &work);
	work.signature = mix(work.signature ? work.signature : work.source, source.type);
	return work;
}
