// Scenarios of when the pause sleeps, and for how long. They start in mode adaptive.
#include "program.h"

static CUstream stream;
static CUevent event;

static void set_up(void) {
	start(0);
	stream = new_stream();
	event = new_event();
}

// launch_unseen launches a kernel whose grid does not show its length.
static void launch_unseen(CUstream on, unsigned grid, int64_t length) {
	OK(cu.cuLaunchKernel((CUfunction)PLAIN, grid, 1, 1, 2, 3, 4, 5, on, (void *[]){&length}, NULL));
}

enum way { BY_STREAM, BY_CONTEXT, BY_EVENT, BY_COPY, WAYS };

// late returns how late a wait for a kernel ends, with host work before and after its launch.
static int64_t late(enum way way, unsigned grid, int64_t length, int64_t before, int64_t after) {
	launch(stream, 0, PLAIN);
	clock_state.now += before;
	int64_t ends_at = clock_state.now + length;
	launch_unseen(stream, grid, length);
	if (way == BY_EVENT) OK(cu.cuEventRecord(event, stream));
	clock_state.now += after;
	OK(way == BY_STREAM    ? cu.cuStreamSynchronize(stream)
	   : way == BY_CONTEXT ? cu.cuCtxSynchronize()
	   : way == BY_EVENT   ? cu.cuEventSynchronize(event)
	                       : cu.cuMemcpyDtoHAsync_v2(&length, DEVICE_MEMORY, 8, stream));
	return clock_state.now - ends_at;
}

enum { LEARNT = 150 }; // rounds

// met checks, once there has been time to learn, that a wait ended on time and had slept until near then.
static void met(int round, enum way way, unsigned grid, int64_t length, int64_t before, int64_t after) {
	int looks = seen->looks;
	int64_t lateness = late(way, grid, length, before, after);
	if (round >= LEARNT) WANT_LT(lateness, 10 * US);
	if (round >= LEARNT) WANT_LT(seen->looks - looks, 300);
}

SCENARIO(predictions) {
	set_up();
	clock_state.fixed_lateness = 8 * US;
	for (enum way way = 0; way < WAYS; way++) {
		for (int i = 0; i < 400; i++) {
			int64_t kind = 1 + rand() % 3, host = rand() % MS;
			met(i, way, kind, kind * 700 * US, 0, 0);
			met(i, way, 10, 2 * MS, 0, host);
			met(i, way, 11, 500 * US, host, 0);
			if (i % 2) late(way, 100 + i, 0, 0, 0); // work that has finished is no part of the next
		}
	}
	// Launches that never repeat are expected to be like the last on their stream.
	for (int i = 0; i < 2000; i++) met(i, BY_STREAM, 1000 + i, MS, 0, 0);

	// They have filled the table, and a new signature inherits nothing with its entry.
	late(BY_STREAM, 20, 3 * MS, 0, 0);
	met(LEARNT, BY_STREAM, 20, 3 * MS, 0, 0);
}

// The size of a copy tells one kind of work from another.
SCENARIO(sizes_of_copies) {
	set_up();
	for (int i = 0; i < 300; i++) {
		int64_t kind = 1 + rand() % 3;
		OK(cu.cuMemcpyAsync(DEVICE_MEMORY, PINNED_MEMORY, kind, stream));
		met(i, BY_STREAM, 1, kind * 700 * US, 10 * US, 0);
	}
}

// Work whose launches all went round the shim has a history of its own, apart from that of new launches.
SCENARIO(work_that_was_not_seen) {
	set_up();
	enum { NEW_LAUNCHES = 6 }; // too few to fill a bucket of the table, which would then forget a history at random
	for (int i = 0; i < LEARNT + NEW_LAUNCHES; i++) {
		if (i >= LEARNT) late(BY_STREAM, 1000 + i, 500 * US, 0, 0);
		int looks = seen->looks;
		int64_t ends_at = clock_state.now + 2 * MS;
		launch_past_shim(stream, 2 * MS);
		OK(cu.cuStreamSynchronize(stream));
		if (i >= LEARNT) WANT_LT(clock_state.now - ends_at, 10 * US);
		if (i >= LEARNT) WANT_LT(seen->looks - looks, 100);
	}
}

// Launches on a stream that has been destroyed, or on another device, are no part of the work.
SCENARIO(other_launches) {
	start(1);
	CUstream elsewhere = new_stream();
	set_up();
	for (int i = 0; i < 300; i++) {
		int64_t kind = 1 + rand() % 3;
		launch_unseen(stream, 100 + i, 0);
		OK(cu.cuStreamDestroy_v2(stream));
		stream = new_stream();
		launch_unseen(elsewhere, 100 + i, 0);
		met(i, BY_CONTEXT, kind, kind * 700 * US, 0, 0);
	}
}

static void oversleep(void) { clock_state.now += 200 * US; }

// The time in a signal's handler is not learnt as the lateness of sleeps, which would make later waits poll.
SCENARIO(interrupted_sleeps) {
	set_up();
	for (int i = 0; i < 10; i++) late(BY_STREAM, 1, MS, 0, 0);
	clock_state.interrupted = true;
	clock_state.on_sleep = oversleep;
	for (int i = 0; i < 50; i++) late(BY_STREAM, 2, MS + rand() % MS, 0, 0);
	clock_state.interrupted = false;
	clock_state.on_sleep = NULL;
	int looks = seen->looks;
	late(BY_STREAM, 1, MS, 0, 0);
	WANT_LT(seen->looks - looks, 50);
}

// Pauses in a full queue leave the launches alone, of which the first tells how long the last takes.
SCENARIO(work_through_a_full_queue) {
	set_up();
	seen->queue_depth = 4;
	for (int i = 0; i < 300; i++) {
		int64_t kind = 1 + rand() % 3;
		launch_unseen(stream, kind, 0);
		for (int j = 0; j < 10; j++) launch(stream, 20 * US, PLAIN);
		met(i, BY_STREAM, 10, kind * MS, 200 * US, 0);
	}
}

// A wait that a wrapper has announced is one wait, however far apart its pauses are.
SCENARIO(slow_looks) {
	set_up();
	seen->pass_time = pass_time_slowly;
	late(BY_STREAM, 1, 5 * MS, 0, 0);
	WANT_GT(clock_state.asleep, 3 * MS);
}

// Mode block sleeps in each pause after the first, even if a look takes longer than the gap to the next.
SCENARIO(slow_looks_under_block) {
	set_up();
	set_mode(0, BLOCK);
	seen->pass_time = pass_time_slowly;
	late(BY_STREAM, 1, 5 * MS, 0, 0);
	WANT_EQ(clock_state.sleeps, seen->yields - 1);
}

// Each wait is for older work, behind which more has been launched. Only the time in the
// wait allows it to sleep, and not the time since those launches.
SCENARIO(pipeline) {
	CUevent events[16];
	int64_t ends_at[16], last = clock_state.now, lateness = 0;
	set_up();
	for (int i = 0; i < 2000; i++) {
		if (i < 16) events[i] = new_event();
		if (i >= 16) OK(cu.cuEventSynchronize(events[i % 16])), lateness += clock_state.now - ends_at[i % 16];
		int64_t length = 500 * US + rand() % MS;
		launch_unseen(stream, 1, length);
		OK(cu.cuEventRecord(events[i % 16], stream));
		ends_at[i % 16] = last += length;
	}
	WANT_LT(lateness, 2000 * MS / 50);
}

// short_frees makes a run of waits that only gaps divide, and returns how many sleeps they took.
static int short_frees(int count) {
	int sleeps = clock_state.sleeps;
	for (int i = 0; i < count; i++) {
		clock_state.now += HOST_TIME;
		launch_past_shim(NULL, 100 * US);
		OK(cu.cuMemFree_v2(0));
	}
	return clock_state.sleeps - sleeps;
}

// A run of short waits is not one long wait, in one call or in many. Nor does it keep a long one awake.
SCENARIO(short_waits) {
	set_up();
	int64_t began = clock_state.now;
	OK(cu.cuMemcpyHtoD_v2(DEVICE_MEMORY, &began, 1000L * COPY_PART));
	WANT_LT(clock_state.now - began, 1010L * (PART_TIME + HOST_TIME));
	short_frees(1000);
	WANT_EQ(clock_state.sleeps, 0);

	clock_state.now += HOST_TIME;
	launch_past_shim(NULL, 500 * MS);
	OK(cu.cuMemFree_v2(0));
	WANT_EQ(clock_state.longest_sleep, 100 * US);
	WANT_GT(clock_state.asleep, 490 * MS);
}

// Short waits after a long one soon stop sleeping, and never start if a wrapper has said that it ended.
SCENARIO(short_waits_after_a_long_one) {
	set_up();
	launch(NULL, 500 * MS, PLAIN);
	OK(cu.cuMemFree_v2(0));
	short_frees(50);
	WANT_EQ(short_frees(2000), 0);

	late(BY_STREAM, 1, 500 * MS, 0, 0);
	late(BY_STREAM, 1, 500 * MS, 0, 0);
	WANT_EQ(short_frees(50), 0);
}

// pass_time_with_interrupts holds up looks as often as a real host did whose other cores were all
// busy: twice in a millisecond of polling, after 3% of short sleeps, and after 1% of longer ones.
static void pass_time_with_interrupts(int64_t length) {
	static int64_t asleep;
	int64_t slept = clock_state.asleep - asleep;
	asleep = clock_state.asleep;
	bool interrupted = slept == 0 ? rand() % (500 * US) < length : rand() % 100 < (slept < 50 * US ? 3 : 1);
	clock_state.now += length + (interrupted ? 3 * US + rand() % (20 * US) : 0);
}

// Interrupts make gaps in one long wait, which must sleep all the same.
SCENARIO(interrupted_looks) {
	set_up();
	clock_state.fixed_lateness = 7 * US;
	seen->pass_time = pass_time_with_interrupts;
	for (int i = 0; i < 40; i++) {
		launch(NULL, 200 * MS, PLAIN);
		OK(i % 2 ? cu.cuMemFree_v2(0) : cu.cuMemcpyDtoH_v2(&i, DEVICE_MEMORY, 2 * COPY_PART));
	}
	WANT_GT(clock_state.asleep, 40 * (120 * MS));
}

// Waits that only gaps divide lose under 1% of their time, whatever their length, beyond the last look at each.
SCENARIO(runs_of_waits) {
	set_up();
	clock_state.fixed_lateness = 7 * US;
	for (int64_t length = 50 * US; length < 10 * MS; length += length / 3) {
		int64_t began = clock_state.now, work = 0;
		for (int i = 0; i < 100; i++) {
			int64_t kernel = length + rand() % (length / 4);
			clock_state.now += HOST_TIME;
			launch_past_shim(NULL, kernel);
			OK(cu.cuMemFree_v2(0));
			work += kernel + HOST_TIME;
		}
		WANT_LT(clock_state.now - began, work + work / 100 + 100 * US / 2);
	}
}

// How long a core may sleep depends on how much of the time the host's work takes.
SCENARIO(warm_core) {
	set_up();
	for (int i = 0; i < 30; i++) late(BY_STREAM, 1, 10 * MS, 3 * MS, 0);
	int64_t beside_host_work = clock_state.longest_sleep;
	for (int i = 0; i < 30; i++) late(BY_STREAM, 2, 10 * MS, 0, 0);
	WANT_GT(beside_host_work, 0);
	WANT_GT(clock_state.longest_sleep, beside_host_work);
	WANT_LT(clock_state.longest_sleep, 200 * US);
}

// loss returns the share of its time that a loop loses to waking late, in hundredths of a per cent.
// Each kernel takes between the two lengths, but one in so many ends after 30 µs.
static int64_t loss(unsigned grid, int64_t shortest, int64_t longest, int early_one_in) {
	int64_t work = 0, lateness = 0;
	for (int i = 0; i < 150 || work < 300 * MS; i++) {
		int64_t length = early_one_in && rand() % early_one_in == 0 ? 30 * US : shortest + rand() % (longest - shortest + 1);
		work += length;
		lateness += late(BY_STREAM, grid, length, 0, 0) - US; // a spinning wait is that late too
	}
	return lateness * 10000 / work;
}

static void use_typical_host(void) { clock_state = (struct made_up_clock){.now = clock_state.now, 5 * US, 8, 200 * US}; }

// Adaptive costs about 1% at most, whatever the work's length and spread.
SCENARIO(any_work) {
	set_up();
	use_typical_host();
	for (int64_t longest = 50 * US, grid = 1; longest < 100 * MS; longest *= 2) {
		WANT_LT(loss(grid++, longest - rand() % (longest - 10 * US), longest, 0), 100);
		clock_state.sleeps = 0;
	}
}

// So it does if steady work now and then ends early, which no prediction shows. Afterwards it sleeps again.
SCENARIO(early_ends) {
	set_up();
	use_typical_host();
	for (int one_in = 4; one_in <= 64; one_in *= 2) WANT_LT(loss(1, 400 * US, 400 * US, one_in), 70);
	int64_t asleep = clock_state.asleep;
	loss(1, 400 * US, 400 * US, 0);
	WANT_GT(clock_state.asleep - asleep, 200 * MS);
}

// The time for which a server was idle allows no sleep in its next request, even if it queued something before that.
SCENARIO(requests_after_idling) {
	set_up();
	use_typical_host();
	for (int i = 0; i < 200; i++) late(BY_STREAM, 1, 50 * US + rand() % (350 * US), 10 * MS, 0);
	WANT_EQ(clock_state.sleeps, 0);
}

// A wait that is long enough to sleep in by itself is not if the host has much to do around it.
SCENARIO(short_steps_of_a_busy_host) {
	set_up();
	use_typical_host();
	for (int i = 0; i < 100; i++) late(BY_STREAM, 1, 330 * US, 0, 0), clock_state.now += 30 * US;
	WANT_EQ(clock_state.sleeps, 0);
	for (int i = 0; i < 100; i++) late(BY_STREAM, 1, 330 * US, 0, 0), clock_state.now += 5 * US;
	WANT_GT(clock_state.asleep, 100 * 250 * US);
}

// What waits see under a requested spin does not make later ones sleep.
SCENARIO(nothing_learnt_under_spin) {
	set_up();
	use_typical_host();
	struct page *page = map_page();
	page->requested_mode = SPIN;
	for (int i = 0; i < 30; i++) late(BY_STREAM, 1, 600 * US, 0, 0);
	page->requested_mode = KEEP;
	late(BY_STREAM, 1, 600 * US, 0, 0);
	WANT_EQ(clock_state.sleeps, 0);
}

// Prints the steps of the latest wait, with runs of the same step on one line.
static struct {
	int64_t sleep; // or 0 for polling
	int count;
} steps;

static void print_steps(void) {
	if (steps.count > 0 && steps.sleep > 0) printf("sleep %.1f µs, %d times\n", (double)steps.sleep / US, steps.count);
	if (steps.count > 0 && steps.sleep == 0) printf("poll %d times\n", steps.count);
	steps.count = 0;
}

static void note_step(int64_t look_time) {
	if (clock_state.last_sleep != steps.sleep) print_steps();
	steps.sleep = clock_state.last_sleep;
	steps.count++;
	clock_state.last_sleep = 0;
	clock_state.now += look_time;
}

// Follows a trace on standard input, with times in microseconds. "host FIXED DIVISOR MOST" makes a sleep end late
// by FIXED and a part of its length, up to MOST. "learn TIMES LENGTH..." waits so often for each length in turn,
// and "wait LENGTH" once, printing its steps.
SCENARIO(trace) {
	char line[256];
	void (*quiet)(int64_t) = seen->pass_time;
	set_up();
	use_typical_host();
	while (fgets(line, sizeof line, stdin)) {
		long numbers[9];
		int count = sscanf(line, "%*s %ld %ld %ld %ld %ld %ld %ld %ld %ld", numbers, numbers + 1, numbers + 2, numbers + 3, numbers + 4,
		                   numbers + 5, numbers + 6, numbers + 7, numbers + 8);
		if (line[0] == 'h') clock_state = (struct made_up_clock){.now = clock_state.now, numbers[0] * US, numbers[1], numbers[2] * US};
		for (int i = 0; line[0] == 'l' && i < numbers[0] * (count - 1); i++) late(BY_EVENT, 1, numbers[1 + i % (count - 1)] * US, 0, 0);
		if (line[0] != 'w') continue;
		clock_state.last_sleep = 0;
		seen->pass_time = note_step;
		int64_t lateness = late(BY_EVENT, 1, numbers[0] * US, 0, 0);
		seen->pass_time = quiet;
		print_steps();
		printf("late %.1f µs\n", (double)lateness / US);
	}
}
