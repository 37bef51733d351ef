// Jobs that run in real time, for tests of "cudactx bench --pid". Each prints its ID and runs until it is killed.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

static void announce(void) {
	use_real_time();
	start(0);
	WANT_GT(dprintf(STDOUT_FILENO, "%d\n", getpid()), 0);
}

// The driver of this job takes 70 ms to get over a sleep, so sleeping leaves it an eighth of its speed.
SCENARIO(slow_to_wake) {
	announce();
	seen->recovery_time = 70 * MS;
	for (;;) wait_for(10 * MS);
}

// every runs a function at a fixed rate, and makes up for the times when it was late.
static void every(int64_t interval, void (*run)(void)) {
	struct timespec next;
	for (clock_gettime(CLOCK_MONOTONIC, &next);; clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL)) {
		run();
		next.tv_sec += (next.tv_nsec + interval) / (1000 * MS);
		next.tv_nsec = (next.tv_nsec + interval) % (1000 * MS);
	}
}

static void serve_request(void) { wait_for(5 * MS); }

// This one serves a request every 20 ms, so nothing that a wait does changes its speed.
SCENARIO(paced) {
	announce();
	every(20 * MS, serve_request);
}

static void launch_burst(void) {
	for (int i = 0; i < 20; i++) launch(CU_STREAM_PER_THREAD, 0, PLAIN);
}

static void *launch_steadily(void *unused) {
	start(0);
	every(5 * MS, launch_burst);
	return unused;
}

// This one is as slow to wake, beside a thread that makes far more launches whatever the mode.
SCENARIO(slow_beside_steady) {
	pthread_t thread;
	use_real_time();
	WANT_EQ(pthread_create(&thread, NULL, launch_steadily, NULL), 0);
	slow_to_wake();
}
