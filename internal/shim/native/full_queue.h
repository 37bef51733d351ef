// How long to sleep in a launch that finds its queue full. Nothing is lost by waking late as
// long as the GPU has work left, so one sleep can cover several launches.
#pragma once

#include "clock.h"

// struct full_queue is what a thread's launches have shown of their queue.
struct full_queue {
	// Launches pass a full queue at the GPU's pace. These two measure it: the launches since the
	// last one that paused, or else since the thread's last wait, and when that count began.
	int64_t launches;
	nanoseconds since; // or 0, before the first launch
	int64_t depth;     // the most launches that have passed without a pause
};

void full_queue_launching(struct full_queue *queue);

// full_queue_restart begins the count again: at the first pause of a launch that has now
// passed, or with 0 after a wait that has emptied the queue.
void full_queue_restart(struct full_queue *queue, nanoseconds since);

// The first time that a launch of a function pauses, the queue may be empty, and the driver
// loading the function. These two tell that time from later ones.
bool function_has_paused(uint64_t function);
void function_note_pause(uint64_t function);

// full_queue_sleep returns how long to sleep now, or 0 to poll.
nanoseconds full_queue_sleep(const struct full_queue *queue, nanoseconds now);
