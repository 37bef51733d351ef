#include "waiting/full_queue.h"

#include "base/table.h"

// The driver's queue holds about twice MAX_PASSING launches. When more have passed without waiting,
// it may have run dry, and the run is over.
enum { MAX_PASSING = 512 };

nanoseconds full_queue_waited(const struct full_queue *queue) { return queue->launches <= MAX_PASSING ? queue->waited : 0; }

bool function_pauses_again(uint64_t function) {
	enum { MAX_FUNCTIONS = 2048 };
	static _Atomic table_key paused[MAX_FUNCTIONS];
	bool known = table_find(paused, MAX_FUNCTIONS, mix(0, function)) >= 0;
	if (!known) table_add(paused, MAX_FUNCTIONS, mix(0, function));
	return known;
}

static _Atomic nanoseconds last_full_at;

// It writes seldom, so that threads which pause at once do not fight over the cache line.
void note_full_queue(nanoseconds now) {
	if (now - LOAD(last_full_at) > MILLISECOND) STORE(last_full_at, now);
}

bool full_queue_is_recent(void) { return LOAD(last_full_at) && clock_coarse() - LOAD(last_full_at) < SECOND; }
