// Scenarios of programs that wait by asking again and again. They start with queries that sleep.
#include <pthread.h>

#include "program.h"

static CUstream stream;
static CUevent event;
static struct page *page;

static void set_up(void) {
	start(0);
	stream = new_stream();
	event = new_event();
	page = map_page();
	clock_state.fixed_lateness = 7 * US;
}

// struct outcome is that of one loop.
struct outcome {
	int64_t late, asleep;
};

// query_until_done spends so much time between two queries. Each must reach the driver once, and at once.
static struct outcome query_until_done(bool by_event, int64_t length, int64_t between) {
	int64_t ends_at = clock_state.now + length, asleep = clock_state.asleep;
	launch(stream, length, PLAIN);
	OK(cu.cuEventRecord(event, stream));
	for (int queries = 1;; queries++) {
		int64_t called_at = clock_state.now;
		int actions = seen->actions;
		CUresult result = by_event ? cu.cuEventQuery(event) : cu.cuStreamQuery(stream);
		WANT_EQ(seen->actions, actions + 1);
		WANT_EQ(seen->action_time, called_at);
		WANT_EQ(result, (called_at + 500 >= ends_at ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY));
		if (queries <= 3) WANT_EQ(clock_state.asleep, asleep);
		if (result == CUDA_SUCCESS) return (struct outcome){clock_state.now - ends_at, clock_state.asleep - asleep};
		clock_state.now += between;
	}
}

static bool loop_sleeps(void) { return query_until_done(true, 10 * MS, US).asleep > 0; }

SCENARIO(query_loops) {
	set_up();
	for (int i = 0; i < 200; i++) {
		struct outcome outcome = query_until_done(i % 2, 3 * MS, 2 * US);
		if (i >= 100) WANT_LT(outcome.late, 10 * US);
		if (i >= 100) WANT_GT(outcome.asleep, 2700 * US);
	}
	const struct slot *slot = &page->slots[1];
	WANT_EQ(slot->waits[WAIT_EVENT], 100);
	WANT_EQ(slot->waits[WAIT_STREAM], 100);
	WANT_EQ(slot->waiting_since, 0);
	WANT_EQ(slot->asleep[WAIT_EVENT] + slot->asleep[WAIT_STREAM], clock_state.asleep);
	query_until_done(true, 500 * MS, US);
	WANT_LT(clock_state.longest_sleep, 200 * US);
}

// A thread that has other work between its queries never sleeps, even straight after a loop that did.
SCENARIO(queries_between_work) {
	set_up();
	set_mode(0, BLOCK);
	WANT_EQ(query_until_done(true, 10 * MS, 30 * US).asleep, 0);

	launch(stream, 1000 * MS, PLAIN);
	while (clock_state.sleeps == 0) WANT_EQ(cu.cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
	for (int i = 0; i < 100; i++) clock_state.now += 60 * US, cu.cuStreamQuery(stream);
	for (int i = 0; i < 100; i++) launch(NULL, 0, PLAIN), cu.cuStreamQuery(stream);
	for (int i = 0; i < 100; i++) OK(cu.cuEventQuery(event)), cu.cuStreamQuery(stream);
	WANT_EQ(clock_state.sleeps, 1);
}

// A loop over several handles sleeps once in each turn, and does not go by the first one's work.
SCENARIO(queries_of_several) {
	set_up();
	CUstream streams[] = {stream, new_stream(), new_stream(), new_stream()};
	int64_t lateness = 0, work = 0;
	for (int i = 0; i < 100; i++) {
		int64_t length = 2 * MS + rand() % (4 * MS), ends_at = clock_state.now + length;
		launch(streams[0], 8 * MS, PLAIN), launch(streams[1], 8 * MS, PLAIN), launch(streams[2], 8 * MS, PLAIN);
		launch(streams[3], length, PLAIN);
		for (int turn = 0; cu.cuStreamQuery(streams[turn % 4]) != CUDA_SUCCESS;) turn++;
		lateness += clock_state.now - ends_at, work += length;
		while (cu.cuStreamQuery(streams[0]) != CUDA_SUCCESS) continue;
		clock_state.now += MS;
	}
	WANT_LT(lateness, work / 90);
	WANT_GT(clock_state.asleep, 100 * (4 * MS));

	// Steady work on the first is no reason to sleep while another may end.
	for (int i = 0; i < 50; i++) {
		int sleeps = clock_state.sleeps;
		launch(streams[0], 550 * US, PLAIN), launch(streams[1], 550 * US, PLAIN);
		for (int turn = 0; cu.cuStreamQuery(streams[turn % 2]) != CUDA_SUCCESS;) turn++;
		WANT_EQ(clock_state.sleeps, sleeps);
	}

	// One query of another handle does not keep a later loop awake.
	launch(streams[0], 1000 * MS, PLAIN), launch(streams[1], 10 * MS, PLAIN);
	int64_t asleep = clock_state.asleep;
	cu.cuStreamQuery(streams[0]);
	while (cu.cuStreamQuery(streams[1]) != CUDA_SUCCESS) continue;
	WANT_GT(clock_state.asleep - asleep, 7 * MS);
}

// A program gives up its loop, and waits in a call that is not wrapped.
SCENARIO(queries_given_up) {
	set_up();
	launch(stream, 20 * MS, PLAIN);
	while (clock_state.sleeps == 0) cu.cuStreamQuery(stream);
	OK(cu.cuMemFree_v2(0));
	WANT_EQ(page->slots[1].waits[WAIT_OTHER], 1);
	WANT_GT(page->slots[1].asleep[WAIT_OTHER], 15 * MS);
}

static void request_spin(void) { page->requested_queries = QUERIES_SPIN; }

SCENARIO(requested_queries) {
	set_up();
	WANT_EQ(page->own_queries, QUERIES_SLEEP);
	WANT(loop_sleeps());
	page->requested_mode = SPIN;
	WANT(!loop_sleeps());
	page->requested_mode = KEEP;
	clock_state.on_sleep = request_spin;
	int sleeps = clock_state.sleeps;
	WANT(loop_sleeps());
	WANT_EQ(clock_state.sleeps, sleeps + 1);
	WANT(!loop_sleeps());
	clock_state.on_sleep = NULL;
	page->trial = (uint64_t)(clock_state.now / MS + 1000) << TRIAL_BITS | TRIAL_QUERIES_SLEEP;
	WANT(loop_sleeps());
	set_mode(0, SPIN);
	WANT(!loop_sleeps());
}

// This one starts with queries that spin.
SCENARIO(queries_spin) {
	set_up();
	WANT(!loop_sleeps());
	WANT_EQ(page->slots[1].polling[WAIT_EVENT], 0);
	page->requested_queries = QUERIES_SLEEP;
	WANT(loop_sleeps());
}

static void *feed(void *unused) {
	start(0);
	launch(stream, MS, PLAIN);
	return unused;
}

// age_after_turns queries the stream and the event so often, and returns how long the page then says that it has waited.
static int64_t age_after_turns(int turns, int64_t interval, bool fed) {
	for (int i = 0; i < turns; i++) {
		clock_state.now += interval;
		if (fed) { // as another thread would, which leaves this one's loop alone
			pthread_t feeder;
			WANT_EQ(pthread_create(&feeder, NULL, feed, NULL), 0);
			WANT_EQ(pthread_join(feeder, NULL), 0);
		}
		WANT_EQ(cu.cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
		WANT_EQ(cu.cuEventQuery(event), CUDA_ERROR_NOT_READY);
	}
	return page->slots[1].looked_at - page->slots[1].waiting_since;
}

SCENARIO(monitors) {
	set_up();
	launch(stream, 0, WAITS_FOR_SIGNAL);
	OK(cu.cuEventRecord(event, stream));
	WANT_EQ(age_after_turns(100, 100 * MS, false), 0);
	WANT_EQ(age_after_turns(100, MS, true), 0);

	// One that sleeps briefly between its queries does wait, even if it loses its core for a while.
	WANT_GE(age_after_turns(100, MS, false), 100 * MS);
	WANT_GE(age_after_turns(1, 100 * MS, false), 200 * MS);
}
