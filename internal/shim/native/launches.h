// What has been launched on each stream since it was last waited for, and what each
// event was recorded behind. All of it is hints: none takes a lock, and any may be lost.
#pragma once

#include "device.h"
#include "prediction.h"

// struct source is where the work that a call waits for comes from.
struct source {
	enum { UNKNOWN_SOURCE, STREAM_SOURCE, EVENT_SOURCE, DEVICE_SOURCE } type;
	table_key key;         // tells it from others of its type
	struct device *device; // or null
};

struct source stream_source(CUstream stream); // not the null stream: see EXPLICIT
struct source event_source(CUevent event);
struct source context_source(CUcontext context); // null is the current one

// note_new_stream gives a stream the current device.
void note_new_stream(CUstream stream);

// note_launch comes before anything is queued on a stream. what tells one launch from another.
// blocks is a kernel's grid, and 0 for anything else.
void note_launch(struct source stream, uint64_t what, uint64_t blocks);

void note_record(CUevent event, struct source stream);

// take_work returns the work for a wait that began at the given time, and starts the next work afresh.
struct work take_work(struct source source, nanoseconds began);
