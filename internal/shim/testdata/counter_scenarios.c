// Scenarios of the page of counters, and of the report that is drawn from it.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

static struct page *page;
static struct slot *slot; // of the first thread

static void check_counts_so_far(void) { WANT_GT(slot->asleep[WAIT_STREAM], clock_state.asleep - 2 * clock_state.longest_sleep); }

SCENARIO(counters) {
	OK(cu.cuInit(0));
	WANT_LT(page_descriptor(), 0);
	start(0);
	page = map_page();
	slot = &page->slots[1];
	WANT_TEXT(page->magic, PAGE_MAGIC);
	WANT_EQ(page->version, PAGE_VERSION);
	WANT(page->redirected);
	WANT_EQ(page->details[0].uuid[15], (char)0xa0);
	WANT(!page->details[0].traits);
	WANT(!page->forwards);
	WANT(page->devices[0].used);
	WANT_EQ(page->devices[0].mode, ADAPTIVE);
	WANT(!page->devices[1].used);
	WANT_NE(ftruncate(page_descriptor(), 0), 0);
	WANT_EQ(fcntl(page_descriptor(), F_GETFD), FD_CLOEXEC);

	int64_t began = clock_state.now;
	clock_state.on_sleep = check_counts_so_far;
	wait_for(20 * MS);
	wait_for(0);
	clock_state.on_sleep = NULL;
	WANT_EQ(slot->waits[WAIT_STREAM], 2);
	WANT_EQ(slot->asleep[WAIT_STREAM], clock_state.asleep);
	WANT_EQ(slot->in_driver, 0);
	WANT_GT(slot->polling[WAIT_STREAM], 0);
	WANT_LT(llabs(slot->asleep[WAIT_STREAM] + slot->polling[WAIT_STREAM] - (clock_state.now - began)), 2 * US);
	OK(cu.cuMemcpyHtoD_v2(DEVICE_MEMORY, &slot, 10 * COPY_PART));
	OK(cu.cuMemcpyHtoDAsync_v2(DEVICE_MEMORY, &slot, 8, NULL));
	WANT_EQ(slot->waits[WAIT_COPY], 1);
	WANT_EQ(slot->launches, 4);
	OK(cu.cuMemFree_v2(0));
	clock_state.now += MS;
	wait_for(MS); // which ends that wait, and is not taken for more of it
	WANT_EQ(slot->waits[WAIT_OTHER], 1);
	WANT_EQ(slot->asleep[WAIT_OTHER], 0);
	WANT_LT(slot->polling[WAIT_OTHER], 10 * US);

	OK(cu.cuDevicePrimaryCtxSetFlags_v2(1, 0));
	WANT(page->devices[1].used);

	CUevent event = new_event();
	launch(NULL, MS, PLAIN);
	OK(cu.cuEventRecord(event, NULL));
	uint64_t queries = 0;
	while (queries % 2 ? cu.cuEventQuery(event) : cu.cuStreamQuery(NULL)) queries++;
	WANT_GT(queries, 0);
	WANT_EQ(slot->queries, queries);
}

// The time that a pause spends on its prediction is neither a gap between two waits nor part of a sleep.
SCENARIO(slow_prediction) {
	const int64_t first_look = 500, first_poll = 10 * US;
	start(0);
	slot = &map_page()->slots[1];
	set_mode(0, BLOCK);
	launch(NULL, 100 * US, PLAIN);
	clock_state.stall_at = clock_state.now + first_look + first_poll;
	clock_state.stall = 5 * US;
	OK(cu.cuMemFree_v2(0));
	WANT_EQ(clock_state.stall, 0);
	WANT_EQ(slot->waits[WAIT_OTHER], 1);
	WANT_EQ(slot->asleep[WAIT_OTHER], clock_state.asleep);
}

static void stall_after_waking(void) {
	clock_state.stall_at = clock_state.now;
	clock_state.stall = 5 * US;
}

// The pause's own work after a sleep, on a cold core, is no gap between two waits either.
SCENARIO(slow_after_sleeps) {
	start(0);
	slot = &map_page()->slots[1];
	clock_state.on_sleep = stall_after_waking;
	launch(NULL, 100 * MS, PLAIN);
	OK(cu.cuMemFree_v2(0));
	WANT_EQ(slot->waits[WAIT_OTHER], 1);
	WANT_GT(clock_state.asleep, 90 * MS);
}

// shown is what the page said at the driver's latest look.
static struct {
	int64_t in_driver_since, polling;
} shown;

static void look_at_page(int64_t length) {
	clock_state.now += length;
	shown.in_driver_since = slot->in_driver_since;
	shown.polling = slot->polling[WAIT_STREAM];
}

static void take_a_millisecond(const char *name) { clock_state.now += MS; }

// Device 1 spins, so its waits are timed as a whole.
SCENARIO(waits_in_the_driver) {
	start(1);
	page = map_page();
	slot = &page->slots[1];
	seen->pass_time = look_at_page;
	int64_t began = clock_state.now;
	wait_for(10 * MS);
	WANT_EQ(page->devices[1].mode, SPIN);
	WANT_EQ(slot->waits[WAIT_STREAM], 1);
	WANT_EQ(shown.in_driver_since, began);
	WANT_EQ(slot->in_driver_since, 0);

	seen->callback = take_a_millisecond; // a slow launch is no wait
	launch(NULL, 0, PLAIN);
	seen->callback = NULL;
	WANT_EQ(slot->in_driver / US, 10 * MS / US);

	OK(cu.cuMemcpyDtoH_v2(&began, DEVICE_MEMORY, 8));
	OK(cu.cuMemcpyAsync(PINNED_MEMORY, DEVICE_MEMORY, 8, NULL));
	WANT_EQ(slot->waits[WAIT_COPY], 1);

	set_mode(1, YIELD); // under which a call that is not wrapped pauses, and is timed by that
	WANT_EQ(page->devices[1].mode, YIELD);
	OK(cu.cuStreamSynchronize(NULL));
	launch(NULL, MS, PLAIN);
	OK(cu.cuMemFree_v2(0));

	seen->queue_depth = 4;
	CUstream stream = new_stream();
	for (int i = 0; i < 14; i++) launch(stream, MS, PLAIN);
	WANT_EQ(slot->waits[WAIT_FULL_QUEUE], 9);
	WANT_LT(llabs(slot->in_driver - 21 * MS), MS / 10);
	WANT_EQ(slot->in_driver_since, 0);
	WANT_GT(slot->waits[WAIT_OTHER], 0);
	WANT_EQ(slot->polling[WAIT_FULL_QUEUE] + slot->polling[WAIT_OTHER], 0);
}

// A wait that only polls shows on the page before it ends.
SCENARIO(long_poll) {
	start(0);
	page = map_page();
	slot = &page->slots[1];
	page->requested_mode = SPIN;
	seen->pass_time = look_at_page;
	wait_for(10 * MS + 500 * US);
	WANT_GT(shown.polling, 9 * MS);
	WANT_LT(llabs(slot->polling[WAIT_STREAM] - 10500 * US), 2 * US);
}

// The part of a sleep that takes CPU is not counted as asleep, even if that is all of it.
SCENARIO(cost_of_sleeps) {
	start(0);
	slot = &map_page()->slots[1];
	clock_state.sleep_cost = 3 * US;
	wait_for(20 * MS);
	WANT_GT(clock_state.sleeps, 20);
	WANT_EQ(slot->asleep[WAIT_STREAM], clock_state.asleep - clock_state.cpu);

	clock_state.sleep_cost = 10 * MS;
	wait_for(20 * MS);
	int64_t asleep = slot->asleep[WAIT_STREAM];
	wait_for(20 * MS);
	WANT_EQ(slot->asleep[WAIT_STREAM], asleep);
}

static void start_second_device(void) { start(1); }

static void let_another_thread_start(void) { meanwhile(start_second_device); }

// A second device starts while the page is being made for the first.
SCENARIO(two_devices_at_once) {
	on_new_page = let_another_thread_start;
	start(0);
	join_other_thread();
	page = map_page();
	WANT(page->devices[0].used);
	WANT(page->devices[1].used);
	WANT_EQ(page->devices[1].mode, SPIN);
}

static bool short_waits_sleep(void) {
	int sleeps = clock_state.sleeps;
	for (int i = 0; i < 10; i++) wait_for(100 * US);
	return clock_state.sleeps > sleeps;
}

static void request_spin(void) { page->requested_mode = SPIN; }

SCENARIO(requested_modes) {
	start(0);
	page = map_page();
	int writes = seen->flag_writes;
	WANT(!short_waits_sleep());
	page->requested_mode = BLOCK;
	WANT(short_waits_sleep());

	int sleeps = clock_state.sleeps;
	clock_state.on_sleep = request_spin;
	wait_for(10 * MS);
	WANT_EQ(clock_state.sleeps, sleeps + 1);
	WANT_EQ(real_yields, 0);
	WANT_EQ(seen->flag_writes, writes);
	WANT_EQ(context_flags(), 4);
	clock_state.on_sleep = NULL;

	for (int junk = 0; junk < 256; junk += 51) {
		memset(page, junk, sizeof *page);
		sleeps = clock_state.sleeps;
		wait_for(MS);
		WANT_GT(clock_state.sleeps, sleeps);
		WANT_EQ(context_flags(), 4);
	}
}

static void try_for(enum trial what, int64_t time) { page->trial = (uint64_t)((clock_state.now + time) / MS) << TRIAL_BITS | what; }

static bool long_wait_sleeps(void) {
	int sleeps = clock_state.sleeps;
	wait_for(10 * MS);
	return clock_state.sleeps > sleeps;
}

// A trial's request runs out by itself, and one for too long never holds.
SCENARIO(trials) {
	start(0);
	page = map_page();
	try_for(TRIAL_SPIN, 1000 * MS);
	WANT(!long_wait_sleeps());
	page->requested_mode = BLOCK;
	WANT(!long_wait_sleeps());
	clock_state.now += 1000 * MS;
	WANT(long_wait_sleeps());
	try_for(TRIAL_SPIN, 3000 * MS);
	WANT(long_wait_sleeps());
	try_for(TRIAL_QUERIES_SLEEP, 1000 * MS);
	WANT(long_wait_sleeps());
	page->requested_mode = SPIN;
	WANT(!long_wait_sleeps());
}

// A daemon has closed its standard descriptors.
SCENARIO(closed_descriptors) {
	int output = dup(STDOUT_FILENO);
	OK(cu.cuInit(0));
	for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) close(descriptor);
	start(0);
	bool all_free = true;
	for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) all_free &= fcntl(descriptor, F_GETFD) < 0;
	dup2(output, STDOUT_FILENO);
	WANT(all_free);
	WANT_GT(page_descriptor(), STDERR_FILENO);
	WANT_EQ(fcntl(page_descriptor(), F_GETFD), FD_CLOEXEC);
}

// has_mapping says whether a line of this process's maps has both texts.
static bool has_mapping(const char *permissions, const char *name) {
	char line[4096];
	bool found = false;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof line, maps)) found |= strstr(line, permissions) && strstr(line, name);
	return fclose(maps), found;
}

// A page is larger than the limit on files, and making one would raise SIGXFSZ.
SCENARIO(small_file_limit) {
	struct rlimit usual;
	WANT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
	WANT_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, usual.rlim_max}), 0);
	start(0);
	wait_for(MS);
	WANT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0); // an emulator writes the list of mappings into a file
	WANT_LT(page_descriptor(), 0);
	WANT_GT(clock_state.sleeps, 0);
	WANT(has_mapping("---s", "/libcuda.so.1"));
}

static void limit_files(void) {
	signal(SIGXFSZ, SIG_IGN);
	WANT_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){atoi(arguments[0]), atoi(arguments[0])}), 0);
}

// The page's file fails once it has as many bytes as the argument says. The program notices nothing.
SCENARIO(failing_page) {
	on_new_page = limit_files;
	OK(cu.cuInit(0));
	errno = EDOM;
	start(0);
	wait_for(MS);
	WANT_EQ(errno, EDOM);
	WANT_LT(page_descriptor(), 0);
	WANT_GT(clock_state.sleeps, 0);
}

static void in_a_child(void (*run)(void)) {
	int status;
	pid_t child = fork();
	if (child == 0) run(), exit(0);
	WANT_EQ(waitpid(child, &status, 0), child);
	WANT_EQ(status, 0);
}

static void wait_once(void) {
	WANT_LT(page_descriptor(), 0);
	WANT(!has_mapping("", PAGE_NAME));
	start(0);
	wait_for(MS);
	WANT_GE(page_descriptor(), 0);
	WANT(!has_mapping("---s", "/libcuda.so.1"));
}

static void use_no_cuda(void) {}

static int reused;

static void check_reused_descriptor(void) { WANT_GE(fcntl(reused, F_GETFD), 0); }

// Forks before and after CUDA starts, with a report from each process that waited: 1, 1 and 2 times.
SCENARIO(forks) {
	in_a_child(wait_once);
	wait_once();
	in_a_child(use_no_cuda);
	in_a_child(wait_once);

	// The program closes the page's descriptor, and its number goes to another file.
	reused = dup2(STDIN_FILENO, page_descriptor());
	wait_for(MS);
	in_a_child(check_reused_descriptor);
}

// Parent and child each report one wait.
SCENARIO(forks_without_a_page) {
	small_file_limit();
	in_a_child(small_file_limit);
}

// The report covers the three seconds from the first use of a GPU. Device 1 spins.
SCENARIO(known_times) {
	OK(cu.cuInit(0));
	clock_state.now += 5000 * MS;
	start(1);
	start(0);
	int64_t began = clock_state.now;
	wait_for(1000 * MS);
	wait_for(1000 * MS);
	clock_state.now = began + 3000 * MS;
}

SCENARIO(no_waits) { OK(cu.cuInit(0)); }

SCENARIO(no_cuda) {}

// call_time returns the least real time that a batch of calls has taken, per call.
static double call_time(CUresult (*call)(CUstream), CUstream stream, double least) {
	enum { BATCH = 1000 };
	struct timespec from, to;
	clock_gettime(CLOCK_MONOTONIC, &from);
	for (int i = 0; i < BATCH; i++) call(stream);
	clock_gettime(CLOCK_MONOTONIC, &to);
	double time = ((to.tv_sec - from.tv_sec) * 1e9 + (to.tv_nsec - from.tv_nsec)) / BATCH;
	return time < least ? time : least;
}

// "call_cost NAME BATCHES" prints the nanoseconds that a call on a stream takes in the driver alone, and
// through its wrapper. A query finds work unfinished, so it is counted. A wait finds it finished.
SCENARIO(call_cost) {
	CUresult (*bare)(CUstream) = from_driver(arguments[0]), (*wrapped)(CUstream) = dlsym(library, arguments[0]);
	double bare_time = 1e9, wrapped_time = 1e9;
	use_real_time();
	start(0);
	CUstream stream = new_stream();
	launch(stream, 0, strstr(arguments[0], "Query") ? WAITS_FOR_SIGNAL : PLAIN);
	int batches = atoi(arguments[1]);
	for (int i = 0; i < batches; i++) bare_time = call_time(bare, stream, bare_time), wrapped_time = call_time(wrapped, stream, wrapped_time);
	slot = &map_page()->slots[1];
	WANT_EQ(slot->queries + slot->waits[WAIT_STREAM], 1000L * batches);
	printf("%f %f\n", bare_time, wrapped_time);
}
