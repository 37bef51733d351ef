// What each thread is doing. All of it is hints: a wrong one costs CPU or punctuality.
#pragma once

#include "waiting/full_queue.h"
#include "waiting/wait.h"

// A thread is in one of these states. Every change of state is made in thread.c.
//
//   From         To           When
//   NOT_WAITING  IN_DRIVER    it begins a wait or a copy whose mode leaves the waiting to the driver
//   NOT_WAITING  QUERYING     a query of its own finds work unfinished
//   NOT_WAITING  POLLING      the driver pauses
//   QUERYING     POLLING      its queries turn out to be a loop that may sleep
//   POLLING      SCHEDULED    a wait that may sleep has outlasted the shortest ones; a launch's never is
//   SCHEDULED    POLLING      a gap between pauses may have been the end of one wait and the start of the next
//   those two    QUERYING     the loop has slowed down, or may no longer sleep
//   any          NOT_WAITING  the call returns or is left, the next one begins, a query finds
//                             its work finished, or the thread ends
enum thread_state {
	NOT_WAITING,
	IN_DRIVER, // the driver may not pause at all, so the call is timed as a whole
	QUERYING,  // the program waits by itself, and the shim only shows for how long
	POLLING,   // the thread has a struct wait, which touches nothing that other threads use
	SCHEDULED, // that wait has taken its work, and follows a schedule
};

enum call_type {
	UNKNOWN_CALL, // one that no wrapper has announced, or none
	WAIT_CALL,    // which does nothing but wait
	COPY_CALL,    // which queues a copy, and may wait for it
	LAUNCH_CALL,  // which queues work, and waits only if the queue is full
	QUERY_LOOP,   // many calls, which ask whether work has finished
};

// struct call is the driver call that a thread is in.
struct call {
	enum call_type type;
	enum wait_kind kind; // under which its waiting is counted
	struct source source; // a LAUNCH_CALL has only the key, until it pauses
	bool in_parts;     // it may be a run of short waits, with the host's work between them
	uint64_t function; // what a LAUNCH_CALL launches
};

// struct query_loop is the queries that have found work unfinished since the thread last did anything else.
struct query_loop {
	const void *handle;      // of the first
	nanoseconds returned_at; // the latest
	int quick;               // how many in a row came straight after another
	int others;              // how many were of other handles, since the first one's latest
	bool several;            // any was of another handle
	// A turn runs from one query of the first handle to the next.
	nanoseconds turn_began;
	bool last_turn_was_long;
	uint64_t work; // the first handle's latest_work, at the last turn that was not quick
};

// struct thread is used by its own thread alone.
struct thread {
	enum thread_state state;
	struct context *context; // its current one, as far as the shim has seen
	struct call call;
	nanoseconds in_driver_since; // in the state IN_DRIVER, on the coarse clock
	struct wait wait;            // in the states POLLING and SCHEDULED
	struct query_loop loop;      // while the call is a QUERY_LOOP
	struct full_queue queue;
	struct waiter waiter;
	slot_number launch_slot; // the waiter's, unless Go has waited on this thread
};

// threads_at_load returns false if threads can have no state, and then this_thread always returns null.
bool threads_at_load(void);

// this_thread returns the calling thread's state, or null if there is no memory for it. It makes
// that if need be, which known_thread does not.
struct thread *this_thread(void);
struct thread *known_thread(void);

// These two return the thread's context, or null. The first asks the driver, and the second only if it knows of none.
struct context *thread_check_context(struct thread *t);
static inline struct context *thread_context(struct thread *t) { return t->context ? t->context : thread_check_context(t); }

// thread_context_switched follows a call that may have given the thread another context.
void thread_context_switched(void);

static inline bool has_wait(const struct thread *t) { return t->state == POLLING || t->state == SCHEDULED; }

// thread_count_wait counts one wait for the thread's call.
void thread_count_wait(const struct thread *t);

// These make the changes of state, in the order of the list above.
void thread_enter_driver(struct thread *t);
void thread_begin_queries(struct thread *t, nanoseconds now);
void thread_begin_wait(struct thread *t, nanoseconds earlier_wait, nanoseconds now);
void thread_schedule_wait(struct thread *t, nanoseconds now);
void thread_restart_wait(struct thread *t, nanoseconds earlier_wait, nanoseconds now);
void thread_return_to_queries(struct thread *t);

// thread_finish_call is for a call that returns just now. thread_leave_call is for one that has
// ended unseen, at its latest look. Both do nothing in the state NOT_WAITING but forget the call.
void thread_finish_call(struct thread *t);
void thread_leave_call(struct thread *t);
