#include "full_queue.h"

#include "table.h"

// A sleep lasts for this many launches, and for no more than a fraction of the queue's depth.
enum { LAUNCHES_PER_SLEEP = 8, DEPTH_DIVISOR = 4 };

// MAX_SLEEP is about what a full queue of empty kernels lasts, in case the kernels have become shorter.
#define MAX_SLEEP (3 * MILLISECOND)

// A sleep below MIN_SLEEP saves no CPU.
#define MIN_SLEEP (10 * MICROSECOND)

enum { MAX_FUNCTIONS = 2048 };
static _Atomic table_key paused_functions[MAX_FUNCTIONS];

void full_queue_launching(struct full_queue *queue) {
	if (!queue->since) queue->since = clock_now();
	queue->launches++;
}

void full_queue_restart(struct full_queue *queue, nanoseconds since) {
	if (since) queue->depth = max(queue->depth, queue->launches);
	queue->launches = 0;
	queue->since = since;
}

bool function_has_paused(uint64_t function) { return table_find(paused_functions, MAX_FUNCTIONS, mix(0, function)) >= 0; }

void function_note_pause(uint64_t function) { table_add(paused_functions, MAX_FUNCTIONS, mix(0, function)); }

nanoseconds full_queue_sleep(const struct full_queue *queue, nanoseconds now) {
	nanoseconds pace = (now - queue->since) / max(queue->launches, 1);
	int64_t depth = max(queue->depth, queue->launches);
	nanoseconds sleep = min(pace * min(depth, (int64_t)LAUNCHES_PER_SLEEP * DEPTH_DIVISOR) / DEPTH_DIVISOR, MAX_SLEEP);
	return sleep >= MIN_SLEEP ? sleep : 0;
}
