#include "full_queue.h"

#include "table.h"

// A sleep lasts for this many launches, and for no more than a fraction of the queue's depth.
enum { LAUNCHES_PER_SLEEP = 8, DEPTH_DIVISOR = 4 };

// The limit is for work that turns shorter: it is about what a full queue of empty kernels lasts.
// Below the least, a sleep saves nothing.
#define MAX_SLEEP (3 * MILLISECOND)
#define MIN_SLEEP (10 * MICROSECOND)

enum { MAX_FUNCTIONS = 2048 };

void full_queue_launching(struct full_queue *queue) {
	if (!queue->since) queue->since = clock_now();
	queue->launches++;
}

void full_queue_restart(struct full_queue *queue, nanoseconds since) {
	*queue = (struct full_queue){.since = since, .depth = since ? max(queue->depth, queue->launches) : queue->depth};
}

bool full_queue_note_pause(uint64_t function) {
	static _Atomic table_key paused[MAX_FUNCTIONS];
	bool known = table_find(paused, MAX_FUNCTIONS, mix(0, function)) >= 0;
	if (!known) table_add(paused, MAX_FUNCTIONS, mix(0, function));
	return known;
}

nanoseconds full_queue_sleep(const struct full_queue *queue, nanoseconds now) {
	nanoseconds pace = (now - queue->since) / max(queue->launches, 1);
	int64_t depth = max(queue->depth, queue->launches);
	nanoseconds sleep = min(pace * min(depth, (int64_t)LAUNCHES_PER_SLEEP * DEPTH_DIVISOR) / DEPTH_DIVISOR, MAX_SLEEP);
	return sleep >= MIN_SLEEP ? sleep : 0;
}
