// How long a thread's launches have waited for room in a full queue. As long as the queue stays full,
// waking late in one launch is made up for in the next, and only the last sleep costs anything. So a
// run of such launches may sleep as one long wait does.
#pragma once

#include "base/clock.h"

struct full_queue {
	nanoseconds waited; // in the present run
	int64_t launches;   // since the last one that waited
};

// full_queue_waited returns how long the launches before this one have waited in the same run.
nanoseconds full_queue_waited(const struct full_queue *queue);

// function_pauses_again notes that a launch of a function has paused. The first time, the queue
// may be empty, and the driver loading the function's code.
bool function_pauses_again(uint64_t function);

// note_full_queue is for each pause in a launch. full_queue_is_recent says whether any thread has
// paused in a launch in the last second.
void note_full_queue(nanoseconds now);
bool full_queue_is_recent(void);
