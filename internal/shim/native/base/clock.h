// Time and sleep.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef int64_t nanoseconds;

#define MICROSECOND ((nanoseconds)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline nanoseconds min(nanoseconds a, nanoseconds b) { return a < b ? a : b; }
static inline nanoseconds max(nanoseconds a, nanoseconds b) { return a > b ? a : b; }
static inline nanoseconds clamp(nanoseconds time, nanoseconds low, nanoseconds high) { return min(max(time, low), high); }

nanoseconds clock_now(void);

// clock_coarse moves in ticks of a few milliseconds, and costs a fraction of clock_now. Summed
// over many waits, the ticks that fell in them still give their length.
nanoseconds clock_coarse(void);

// clock_calendar is coarse too. It is the one clock that processes in different time namespaces share.
nanoseconds clock_calendar(void);

// clock_process_cpu is the CPU time of all threads.
nanoseconds clock_process_cpu(void);

// struct sleep_cost is the CPU time that a thread takes to fall asleep and to wake. That part
// of a sleep saves nothing.
struct sleep_cost {
	nanoseconds recent;
	unsigned sleeps; // of which only some are measured
};

// clock_sleep returns false if a signal cut it short. It is no cancellation point, as the
// driver's own loop is none, and leaves errno and the timer slack as they were.
bool clock_sleep(nanoseconds length, struct sleep_cost *cost);
