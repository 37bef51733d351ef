// Scenarios of how long the page shows a thread as waiting. Device 0 sleeps, and device 1 spins.
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unwind.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "program.h"

static struct page *page;

// age reads the page as "cudactx ps" does.
static int64_t age(void) {
	int64_t oldest = 0, now = clock_state.now;
	for (const struct slot *slot = page->slots; slot < page->slots + PAGE_SLOTS; slot++) {
		if (slot->in_driver_since) oldest = now - slot->in_driver_since;
		if (slot->waiting_since && now - slot->looked_at < MAX_SILENCE_MS * MS) oldest = slot->looked_at - slot->waiting_since;
	}
	return oldest;
}

static int64_t began, age_at_last_look;

// Each look takes so long that a call in parts has a gap there.
static void look_slowly(int64_t length) {
	clock_state.now += 200 * US;
	if (clock_state.now - began > 2700 * MS) age_at_last_look = age();
}

SCENARIO(ages) {
	CUcontext contexts[] = {start(0), start(1)};
	for (int round = 0; round < 8; round++) {
		int device = round % 2, way = round / 2, value;
		OK(cu.cuCtxSetCurrent(contexts[device]));
		page = map_page();
		seen->pass_time = look_slowly;
		began = clock_state.now;
		age_at_last_look = 0;
		launch(NULL, 3000 * MS, PLAIN);
		if (way == 0) OK(cu.cuStreamSynchronize(NULL));
		if (way == 1) OK(cu.cuMemcpyDtoH_v2(&value, DEVICE_MEMORY, 2 * COPY_PART));
		while (way == 2 && cu.cuStreamQuery(NULL) != CUDA_SUCCESS) continue;
		if (way == 3) OK(cu.cuMemFree_v2(0)); // which no wrapper sees, and in which a spinning driver does not pause
		if (way == 3 && device == 1) WANT_EQ(age_at_last_look, 0);
		else WANT_LT(llabs(age_at_last_look - 3000 * MS), 200 * MS);
		if (way == 3) clock_state.now += MAX_SILENCE_MS * MS;
		WANT_EQ(age(), 0);
	}

	// Separate waits that no wrapper sees are not one.
	OK(cu.cuCtxSetCurrent(contexts[0]));
	for (int i = 0; i < 10; i++) {
		clock_state.now += 500 * MS;
		launch_past_shim(NULL, 5 * MS);
		OK(cu.cuMemFree_v2(0));
	}
	WANT_LT(age(), 10 * MS);

	// Queries that are far apart are no wait.
	launch(NULL, 9000 * MS, PLAIN);
	for (int i = 0; i < 3; i++) clock_state.now += 2000 * MS, cu.cuStreamQuery(NULL);
	WANT_EQ(age(), 0);
}

static jmp_buf outside;
static void (*leave)(void);

static void jump(void) { longjmp(outside, 1); }

// An exception unwinds to its handler, and goes on there without a word to glibc. So does setcontext.
static ucontext_t handler;
static void wait_until_left(void);

static _Unwind_Reason_Code stop_at_handler(int version, _Unwind_Action actions, _Unwind_Exception_Class class, struct _Unwind_Exception *exception,
                                           struct _Unwind_Context *frame, void *unused) {
	if (_Unwind_GetRegionStart(frame) != (uintptr_t)wait_until_left) return _URC_NO_REASON;
	setcontext(&handler);
	abort();
}

static void throw_exception(void) {
	static struct _Unwind_Exception exception;
#ifdef __SANITIZE_ADDRESS__
	__asan_handle_no_return(); // as it has a real throw do
#endif
	_Unwind_ForcedUnwind(&exception, stop_at_handler, NULL);
}

static void end_thread(void) { pthread_exit(NULL); }

static void cancel(void) { pthread_cancel(pthread_self()), pthread_testcancel(); }

// leave_midway stands for a signal's handler, which runs in the middle of a wait.
static void leave_midway(int64_t length) {
	clock_state.now += 100 * US;
	if (clock_state.now - began < 50 * MS) return;
	WANT_GT(age(), 40 * MS);
	((void (*)(void))from_driver("release_lock"))();
	leave();
}

__attribute__((noinline)) static void wait_until_left(void) {
	began = clock_state.now;
	wait_for(60 * MS);
	WANT(!"the wait was left");
}

// overwrite_stack destroys what the wrapper's frame held, and jumps from below it.
__attribute__((noinline)) static void overwrite_stack(void) {
	volatile char junk[8192];
	for (size_t i = 0; i < sizeof junk; i++) junk[i] = 0x55;
	jump();
}

static void *wait_and_leave(void *device) {
	start((intptr_t)device);
	page = map_page();
	volatile bool started = false;
	if (!setjmp(outside) && getcontext(&handler) == 0 && !started) started = true, wait_until_left();
	if (!setjmp(outside)) overwrite_stack();
	if (device) launch(NULL, 0, PLAIN); // the driver did the waiting there, so only the thread's next call shows its end
	clock_state.now += 2000 * MS;
	WANT_EQ(age(), 0);

	// A later wait, in a call that no wrapper announces, is no part of the one that was left.
	seen->pass_time = pass_time_slowly;
	launch_past_shim(NULL, MS);
	OK(cu.cuMemFree_v2(0));
	WANT_LT(page->slots[1].polling[WAIT_STREAM], 200 * MS);
	return NULL;
}

// "left_waits WAY" leaves a wait on each device without returning from it.
SCENARIO(left_waits) {
	const char *way = arguments[0];
	leave = strcmp(way, "longjmp") == 0 ? jump : strcmp(way, "exception") == 0 ? throw_exception : strcmp(way, "exit") == 0 ? end_thread : cancel;
	for (intptr_t device = 0; device < 2; device++) {
		pthread_t thread;
		seen->pass_time = leave_midway;
		WANT_EQ(pthread_create(&thread, NULL, wait_and_leave, (void *)device), 0);
		WANT_EQ(pthread_join(thread, NULL), 0);
		WANT_EQ(age(), 0);
	}
	WANT_LT(llabs(page->slots[1].in_driver - 50 * MS), MS);
}

static ucontext_t scheduler, fiber;

static void leave_fiber(void) { setcontext(&scheduler); }

static void *wait_in_a_fiber(void *unused) {
	enum { STACK_SIZE = 1 << 18 };
	void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	start(1);
	page = map_page();
	WANT_EQ(getcontext(&fiber), 0);
	fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
	makecontext(&fiber, wait_until_left, 0);
	WANT_EQ(swapcontext(&scheduler, &fiber), 0);
	WANT_EQ(munmap(stack, STACK_SIZE), 0);
	pthread_exit(NULL);
}

// A fiber leaves a wait that the driver does, and its stack is gone by the time that its thread exits.
SCENARIO(fiber_leaves_a_wait) {
#ifdef __SANITIZE_ADDRESS__
	return; // which does not follow fibers
#endif
	pthread_t thread;
	leave = leave_fiber;
	seen->pass_time = leave_midway;
	WANT_EQ(pthread_create(&thread, NULL, wait_in_a_fiber, NULL), 0);
	WANT_EQ(pthread_join(thread, NULL), 0);
	WANT_EQ(age(), 0);
}

static void *query_once(void *unused) {
	start(0);
	page = map_page();
	launch(NULL, 1000 * MS, PLAIN);
	for (int i = 0; i < 3; i++) clock_state.now += MS, cu.cuStreamQuery(NULL);
	WANT_GT(age(), 0);
	WANT(page->slots[1].waiting_since);
	return NULL;
}

enum { CROWD = PAGE_SLOTS + 20, CROWD_LAUNCHES = 50 };
static pthread_barrier_t all_started;

static void *launch_in_a_crowd(void *unused) {
	start(0);
	pthread_barrier_wait(&all_started);
	for (int i = 0; i < CROWD_LAUNCHES; i++) launch(NULL, 0, PLAIN);
	return NULL;
}

// Threads that find no slot free are counted all the same.
SCENARIO(more_threads_than_slots) {
	pthread_t threads[CROWD];
	use_real_time();
	start(0);
	pthread_barrier_init(&all_started, NULL, CROWD);
	for (int i = 0; i < CROWD; i++) WANT_EQ(pthread_create(&threads[i], NULL, launch_in_a_crowd, NULL), 0);
	for (int i = 0; i < CROWD; i++) WANT_EQ(pthread_join(threads[i], NULL), 0);
	page = map_page();
	WANT_EQ(page->slots[PAGE_SLOTS - 1].launches, CROWD_LAUNCHES);
	WANT_EQ(page->slots[0].launches, 22 * CROWD_LAUNCHES);
}

// A thread that ends stops waiting, and leaves its slot to the next.
SCENARIO(ended_threads) {
	for (int i = 0; i < 3; i++) {
		pthread_t thread;
		WANT_EQ(pthread_create(&thread, NULL, query_once, NULL), 0);
		WANT_EQ(pthread_join(thread, NULL), 0);
		WANT_EQ(age(), 0);
	}
}
