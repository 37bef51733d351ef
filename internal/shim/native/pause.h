// The pause, which the driver calls between two looks at unfinished work, and what the
// wrappers tell it. All that it knows is a hint: a wrong one costs CPU or punctuality.
#pragma once

#include "launches.h"

enum call_type {
	OTHER_CALL,  // one that no wrapper has announced
	WAIT_CALL,   // which does nothing but wait
	COPY_CALL,   // which queues a copy, and may wait for it
	LAUNCH_CALL, // which queues work, and waits only if the queue is full
};

// struct call is the driver call that a thread is in.
struct call {
	enum call_type type;
	enum wait_kind kind; // under which its waiting is counted
	struct source source;
	bool in_parts;     // it may be a run of short waits, with the host's work between them
	uint64_t function; // what a LAUNCH_CALL launches
};

// call_begin comes just before the driver's call, and call_end just after it, with the result,
// which it returns. If a profiler's callback makes a call inside another, the rest of the
// outer one is an OTHER_CALL.
void call_begin(struct call call);
CUresult call_end(CUresult result);

// pause_between_looks takes the place of sched_yield in the driver. It makes no driver call,
// and waits for no lock.
int pause_between_looks(void);

// ANNOUNCED makes a driver call between call_begin and call_end.
#define ANNOUNCED(call, driver_call) (call_begin(call), call_end(driver_call))
