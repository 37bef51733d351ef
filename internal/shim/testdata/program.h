// A test program: "program ROUTE SCENARIO [ARG...]" reaches the driver by one of the
// routes that real programs take, and fails if the scenario does not go as it should.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "../native/counters/page.h"
#include "mock.h"
#include "want.h"

#define FIELD(name, parameters) CUresult(*name) parameters;
extern struct calls {
	ALL_CALLS(FIELD)
	OTHER_CALLS(FIELD)
} cu;
extern struct mock *seen;
extern void *library;
extern char **arguments;

#define US ((int64_t)1000)
#define MS (1000 * US)

#define OK(call) WANT_EQ(call, CUDA_SUCCESS)

// SCENARIO defines one, and adds it to those that main can run.
void add_scenario(const char *name, void (*run)(void));
#define SCENARIO(name) \
	static void name(void); \
	__attribute__((constructor)) static void add_##name(void) { add_scenario(#name, name); } \
	static void name(void)

// The clock is made up, for the shim and the driver too, until use_real_time is called. Time
// passes only in sleeps and in the driver's looks. on_sleep, if set, runs in each sleep, as another thread might.
extern struct made_up_clock {
	bool real_time;
	int64_t now, fixed_lateness, lateness_divisor, most_lateness;
	bool interrupted; // sleeps say that a signal has cut them short
	int sleeps;
	int64_t asleep, longest_sleep, last_sleep; // the last is as it was asked for
	int64_t sleep_cost, cpu; // the CPU time that each sleep takes, and their sum
	long slack; // the thread's timer slack during the last sleep
	int64_t stall_at, stall; // once, this much time passes just after the first reading from stall_at on
	void (*on_sleep)(void);
} clock_state;
void use_real_time(void);

// These are for the driver's pass_time. The first moves the clock on by the length, and the second makes each look take 10 µs.
void pass_time(int64_t length);
void pass_time_slowly(int64_t length);

// real_yields counts the calls that reach libc's sched_yield.
extern _Atomic int real_yields;

// on_new_page, if set, runs as the shim begins to make its page of counters.
extern void (*on_new_page)(void);

// meanwhile starts another thread, and gives it 100 ms to finish, in case the shim holds it up.
void meanwhile(void (*run)(void));
void join_other_thread(void);

// start makes a device's primary context current.
CUcontext start(CUdevice device);
CUstream new_stream(void);
CUevent new_event(void);
void launch(CUstream stream, int64_t length, enum kernel kind);

// launch_past_shim launches work straight in the driver, so that no wrapper notes it.
void launch_past_shim(CUstream stream, int64_t length);

// wait_for launches a kernel on the null stream, and waits for it.
void wait_for(int64_t length);

// page_descriptor returns that of this process's page, or -1. map_page maps the page.
int page_descriptor(void);
struct page *map_page(void);

// These are the current context's flags, as the program reads them and as the driver has them.
unsigned context_flags(void);
unsigned true_flags(void);

// set_mode changes a device's mode as a manager does, but writes no flags.
enum { KEEP, AUTO, SPIN, YIELD, BLOCK, ADAPTIVE, DEFAULT };
void set_mode(CUdevice device, int mode);

// from_driver goes round the shim.
void *from_driver(const char *name);
