#include "waiting/queries.h"

#include "counters/requests.h"
#include "waiting/pause.h"

// A thread does nothing but query once MIN_QUICK queries in a row have each come within QUICK_GAP of
// the last. A turn of such a loop in Python takes up to half as long.
enum { MIN_QUICK = 3 };
#define QUICK_GAP (20 * MICROSECOND)

// After a sleep the turn is slower, so it takes SLOW_GAP to show that the thread has other work.
#define SLOW_GAP (50 * MICROSECOND)

// A thread whose turns take LONG_TURN, twice in a row, is monitoring the work and not waiting for it.
// One such turn only shows that the thread lost its core.
#define LONG_TURN (20 * MILLISECOND)

// A loop may go round several handles. After this many others, it has dropped its first.
enum { MAX_OTHERS = 64 };

// note_query adds a query that found work unfinished to the thread's loop, or starts a loop with it.
static void note_query(struct thread *t, enum wait_kind kind, const void *handle, nanoseconds now) {
	struct query_loop *loop = &t->loop;
	nanoseconds gap = now - loop->returned_at;
	bool loop_has_ended = gap >= MAX_SILENCE_MS * MILLISECOND || loop->others >= MAX_OTHERS;
	if (t->call.type != QUERY_LOOP || loop_has_ended) {
		thread_leave_call(t);
		t->call = (struct call){.type = QUERY_LOOP, .kind = kind};
		*loop = (struct query_loop){.handle = handle, .turn_began = now};
		thread_begin_queries(t, now);
		return;
	}
	if (has_wait(t) && gap >= SLOW_GAP) thread_return_to_queries(t);
	loop->quick = gap < QUICK_GAP ? (int)min(loop->quick + 1, MIN_QUICK) : 0;
	loop->others = handle == loop->handle ? 0 : loop->others + 1;
	loop->several |= handle != loop->handle;
}

static struct source first_source(struct thread *t) {
	void *handle = (void *)t->loop.handle;
	return t->call.kind == WAIT_EVENT ? event_source(handle, thread_context(t)) : stream_source(handle, thread_context(t));
}

// source_of returns the source of a loop's work. That is unknown for a loop over several handles, since any may end it.
static struct source source_of(struct thread *t) {
	struct source source = first_source(t);
	if (t->loop.several) source.type = UNKNOWN_SOURCE;
	return source;
}

// note_turn keeps a monitor from showing as one wait that grows for ever. Its queries are seldom, or
// they find a stream busy each time only because other threads keep feeding it.
static void note_turn(struct thread *t, nanoseconds now) {
	struct query_loop *loop = &t->loop;
	nanoseconds turn = now - loop->turn_began;
	bool is_monitor = turn >= LONG_TURN && loop->last_turn_was_long;
	loop->turn_began = now;
	loop->last_turn_was_long = turn >= LONG_TURN;
	if (turn < SLOW_GAP || has_wait(t)) return;
	uint64_t work = latest_work(first_source(t));
	if (is_monitor || (loop->work && work != loop->work)) thread_begin_queries(t, now);
	loop->work = work;
}

// pause_after_turn follows each query of the loop's first handle, so that each turn has one pause.
static void pause_after_turn(struct thread *t, nanoseconds now) {
	STORE(SLOT(t->waiter.slot).looked_at, now);
	bool may_sleep = (has_wait(t) || t->loop.quick >= MIN_QUICK) && queries_may_sleep();
	if (may_sleep && !has_wait(t)) t->call.source = source_of(t);
	enum mode mode = may_sleep ? context_query_mode(t->call.source.context) : MODE_KEEP;
	if (!mode_sleeps(mode)) {
		if (has_wait(t)) thread_return_to_queries(t);
		return;
	}
	if (!has_wait(t)) thread_begin_wait(t, 0, now);
	pause_once(t, mode, now);
}

static CUresult queried(enum wait_kind kind, const void *handle, CUresult result) {
	struct thread *t = this_thread();
	if (!t) return result;
	if (result != CUDA_ERROR_NOT_READY) {
		if (t->call.type == QUERY_LOOP) thread_finish_call(t);
		return result;
	}
	COUNT(t->waiter.slot, queries, 1);
	nanoseconds now = clock_now();
	note_query(t, kind, handle, now);
	if (handle == t->loop.handle) {
		note_turn(t, now);
		pause_after_turn(t, now);
	}
	t->loop.returned_at = has_wait(t) ? max(t->wait.looked_at, now) : now;
	return result;
}

CUresult stream_queried(CUstream stream, CUresult result) { return queried(WAIT_STREAM, stream, result); }

CUresult event_queried(CUevent event, CUresult result) { return queried(WAIT_EVENT, event, result); }
