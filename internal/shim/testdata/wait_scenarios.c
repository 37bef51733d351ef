// Scenarios of what the program and the driver can observe of a wait, under block and adaptive alike.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <unwind.h>

#include "program.h"

static CUstream stream;
static CUevent event;
static char pageable[8];

// UNCHANGED makes a call, and checks that the driver received it at once, and nothing else but reads.
#define UNCHANGED(name, ...) \
	do { \
		int actions = seen->actions; \
		int64_t called_at = clock_state.now; \
		OK(cu.name(__VA_ARGS__)); \
		WANT_EQ(seen->actions, actions + 1); \
		WANT_TEXT(seen->action, #name); \
		WANT_EQ(seen->action_time, called_at); \
	} while (0)

// SLEEPS checks that a call slept through most of 5 ms of work on a stream, and ended soon after.
#define SLEEPS(on, ...) \
	do { \
		int64_t began = clock_state.now, asleep = clock_state.asleep; \
		UNCHANGED(cuLaunchKernel, (CUfunction)PLAIN, 5 * MS, 1, 1, 2, 3, 4, 5, on, NULL, NULL); \
		UNCHANGED(cuEventRecord, event, on); \
		UNCHANGED(__VA_ARGS__); \
		WANT_GE(clock_state.now - began, 5 * MS); \
		WANT_LT(clock_state.now - began, 6 * MS); \
		WANT_GT(clock_state.asleep - asleep, 3 * MS); \
		WANT_EQ(real_yields, 0); \
	} while (0)

// RETURNS checks that a call does not wait for the work on a stream.
#define RETURNS(on, ...) \
	do { \
		launch(on, MS, PLAIN); \
		int64_t began = clock_state.now; \
		UNCHANGED(__VA_ARGS__); \
		WANT_EQ(clock_state.now, began); \
		clock_state.now += 2 * MS; \
	} while (0)

static CUcontext set_up(void) {
	CUcontext context = start(0);
	stream = new_stream();
	event = new_event();
	return context;
}

SCENARIO(waits) {
	CUcontext context = set_up();
	SLEEPS(stream, cuStreamSynchronize, stream);
	SLEEPS(stream, cuStreamSynchronize_ptsz, stream);
	SLEEPS(NULL, cuStreamSynchronize, NULL);
	RETURNS(NULL, cuStreamSynchronize_ptsz, NULL);
	SLEEPS(CU_STREAM_PER_THREAD, cuStreamSynchronize_ptsz, NULL);
	RETURNS(CU_STREAM_PER_THREAD, cuStreamSynchronize, NULL);
	SLEEPS(stream, cuEventSynchronize, event);
	SLEEPS(stream, cuCtxSynchronize);
	SLEEPS(stream, cuCtxSynchronize_v2, NULL);
	SLEEPS(stream, cuMemFree_v2, 0);

	UNCHANGED(cuCtxPushCurrent_v2, NULL); // these need no current context
	SLEEPS(stream, cuStreamSynchronize, stream);
	SLEEPS(stream, cuCtxSynchronize_v2, context);
	SLEEPS(stream, cuEventSynchronize, event);
	WANT_EQ(cu.cuCtxSynchronize(), INVALID_CONTEXT);
	WANT_EQ(cu.cuStreamSynchronize(NULL), INVALID_CONTEXT);
}

SCENARIO(launches_and_queries) {
	set_up();
	CUlaunchConfig config = {.gridDimX = 1, .hStream = stream};
	RETURNS(stream, cuLaunchKernelEx, &config, (CUfunction)PLAIN, NULL, NULL);
	RETURNS(stream, cuLaunchCooperativeKernel_ptsz, (CUfunction)PLAIN, 1, 1, 1, 2, 3, 4, 5, stream, NULL);
	RETURNS(stream, cuGraphLaunch, (CUgraphExec)1, stream);
	RETURNS(stream, cuMemsetD8Async, 0, 0, 1, stream);
	RETURNS(stream, cuMemsetD32Async, 0, 0, 1, stream);
	RETURNS(stream, cuEventRecordWithFlags, event, stream, 0);
	UNCHANGED(cuEventQuery, event);
	UNCHANGED(cuStreamQuery, stream);
	launch(CU_STREAM_PER_THREAD, MS, PLAIN);
	WANT_EQ(cu.cuStreamQuery_ptsz(NULL), CUDA_ERROR_NOT_READY);
	WANT_EQ(clock_state.sleeps, 0);
}

#define COPIED(to_address, from_address) (WANT_EQ(seen->copied_to, to_address), WANT_EQ(seen->copied_from, from_address), WANT_EQ(seen->copied_bytes, 8))

SCENARIO(copies) {
	const CUdeviceptr host = (uintptr_t)pageable, device = DEVICE_MEMORY, pinned = PINNED_MEMORY;
	const CUstream own = CU_STREAM_PER_THREAD;
	void (*usual)(int64_t) = seen->pass_time;
	CUDA_MEMCPY2D area = {host, device, 8};
	CUDA_MEMCPY3D volume = {host, device, 8};
	set_up();
	SLEEPS(NULL, cuMemcpy, host, device, 8);
	COPIED(host, device);
	SLEEPS(NULL, cuMemcpyHtoD_v2, device, pageable, 8);
	COPIED(device, host);
	SLEEPS(own, cuMemcpyDtoH_v2_ptds, pageable, device, 8);
	COPIED(host, device);
	RETURNS(stream, cuMemcpyAsync, pinned, device, 8, stream);
	COPIED(pinned, device);
	RETURNS(stream, cuMemcpyHtoDAsync_v2, device, pageable, 8, stream);
	COPIED(device, host);
	RETURNS(stream, cuMemcpyDtoDAsync_v2, device, pinned, 8, stream);
	COPIED(device, pinned);
	SLEEPS(own, cuMemcpyDtoHAsync_v2_ptsz, pageable, device, 8, NULL);
	COPIED(host, device);
	SLEEPS(stream, cuMemcpyAsync, host, device, 8, stream);
	SLEEPS(NULL, cuMemcpy2D_v2, &area);
	SLEEPS(own, cuMemcpy2DUnaligned_v2_ptds, &area);
	SLEEPS(NULL, cuMemcpy3D_v2, &volume);
	SLEEPS(stream, cuMemcpy2DAsync_v2, &area, stream);
	SLEEPS(stream, cuMemcpy3DAsync_v2, &volume, stream);

	// Up to a mebibyte, a copy is one wait however far apart the driver's pauses are.
	seen->pass_time = pass_time_slowly;
	SLEEPS(NULL, cuMemcpyDtoH_v2, pageable, device, COPY_PART);
	seen->pass_time = usual;

	// On an idle stream, a small copy is over before a sleep would be.
	int sleeps = clock_state.sleeps;
	for (int i = 0; i < 100; i++) UNCHANGED(cuMemcpyDtoH_v2, pageable, device, 8);
	WANT_EQ(clock_state.sleeps, sleeps);
}

SCENARIO(thread_state) {
	set_up();
	bool has_slack = prctl(PR_SET_TIMERSLACK, 70 * US, 0, 0, 0) == 0; // not under an emulator
	clock_state.interrupted = true;
	errno = EDOM;
	SLEEPS(stream, cuStreamSynchronize, stream);
	WANT_EQ(errno, EDOM);
	if (has_slack) WANT_EQ(clock_state.slack, 1);
	if (has_slack) WANT_EQ(prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0), 70 * US);
	WANT_EQ(sched_yield(), 0);
	WANT_EQ(real_yields, 1); // the program's own is not redirected
}

static void *wait_while_cancelled(void *returned) {
	set_up();
	pthread_cancel(pthread_self());
	launch(stream, 20 * MS, PLAIN);
	OK(cu.cuMemFree_v2(0));
	*(bool *)returned = true;
	return NULL;
}

SCENARIO(no_cancellation_point) {
	pthread_t thread;
	bool returned = false;
	use_real_time();
	WANT_EQ(pthread_create(&thread, NULL, wait_while_cancelled, &returned), 0);
	WANT_EQ(pthread_join(thread, NULL), 0);
	WANT(returned);
}

SCENARIO(fault) {
	set_up();
	launch(stream, MS, FAULTS);
	WANT_EQ(cu.cuStreamSynchronize(stream), ILLEGAL_ADDRESS);
	WANT_EQ(cu.cuCtxSynchronize(), ILLEGAL_ADDRESS);
	WANT_EQ(cu.cuEventSynchronize(event), ILLEGAL_ADDRESS);
	WANT_EQ(cu.cuStreamQuery(stream), ILLEGAL_ADDRESS);
}

// The driver's errors come back as they are, and the shim reads no result of a call that failed.
SCENARIO(bad_arguments) {
	CUcontext context;
	unsigned flags;
	int active;
	WANT_EQ(cu.cuDevicePrimaryCtxRetain(&context, 0), NOT_INITIALIZED);
	WANT_EQ(cu.cuCtxSynchronize(), NOT_INITIALIZED);
	OK(cu.cuInit(0));
	WANT_EQ(cu.cuCtxSetFlags(0), INVALID_CONTEXT);
	WANT_EQ(cu.cuCtxGetFlags(&flags), INVALID_CONTEXT);
	WANT_EQ(cu.cuMemcpy(0, 0, 0), INVALID_CONTEXT);
	WANT_EQ(seen->calls_without_context, 3); // a checking tool would report any of the shim's own
	set_up();
	for (const CUdevice *bad = (CUdevice[]){INT_MIN, -1, 2, 256, INT_MAX, 0}; *bad; bad++) {
		WANT_EQ(cu.cuDevicePrimaryCtxRetain(&context, *bad), INVALID_DEVICE);
		WANT_EQ(cu.cuDevicePrimaryCtxSetFlags_v2(*bad, 0), INVALID_DEVICE);
		WANT_EQ(cu.cuCtxCreate_v2(&context, 0, *bad), INVALID_DEVICE);
		WANT_EQ(cu.cuDevicePrimaryCtxGetState(*bad, &flags, &active), INVALID_DEVICE);
	}
	OK(cu.cuDevicePrimaryCtxGetState(0, NULL, &active));
	WANT_EQ(cu.cuDevicePrimaryCtxRetain(NULL, 0), INVALID_VALUE);
	WANT_EQ(cu.cuCtxCreate_v2(NULL, 0, 0), INVALID_VALUE);
	WANT_EQ(cu.cuCtxDestroy_v2(NULL), INVALID_VALUE);
	WANT_EQ(cu.cuCtxGetFlags(NULL), INVALID_VALUE);
	WANT_EQ(cu.cuStreamCreate(NULL, 0), INVALID_VALUE);
	WANT_EQ(cu.cuEventRecord(NULL, stream), INVALID_VALUE);
	WANT_EQ(cu.cuEventSynchronize(NULL), INVALID_VALUE);
	WANT_EQ(cu.cuLaunchKernelEx(NULL, NULL, NULL, NULL), INVALID_VALUE);
	WANT_EQ(cu.cuGetProcAddress("cuInit", NULL, 12000, 0), INVALID_VALUE);
	SLEEPS(stream, cuStreamSynchronize, stream);
}

static void record_and_wait(const char *name) {
	seen->callback = NULL;
	OK(cu.cuEventRecord(event, NULL));
	OK(cu.cuEventSynchronize(event));
}

// A profiler's callback makes calls of its own inside a wait, which still sleeps.
SCENARIO(nested_calls) {
	set_up();
	int64_t began = clock_state.now;
	launch(stream, 5 * MS, PLAIN);
	seen->callback = record_and_wait;
	OK(cu.cuStreamSynchronize(stream));
	WANT_LT(clock_state.now - began, 6 * MS);
	WANT_GT(clock_state.asleep, 3 * MS);
	SLEEPS(stream, cuStreamSynchronize, stream);
}

static jmp_buf unwound;

static _Unwind_Reason_Code look_for_main(struct _Unwind_Context *frame, void *unused) {
	Dl_info function;
	if (dladdr((void *)_Unwind_GetIP(frame), &function) && function.dli_sname && strcmp(function.dli_sname, "main") == 0) longjmp(unwound, 1);
	return _URC_NO_REASON;
}

static void unwind(void) { _Unwind_Backtrace(look_for_main, NULL); }

// Exceptions, cancellation and profilers find their way from the pause, through a wrapper, to the program.
SCENARIO(unwinding) {
	set_up();
	launch(stream, MS, PLAIN);
	clock_state.on_sleep = unwind;
	if (setjmp(unwound)) return;
	OK(cu.cuStreamSynchronize(stream));
	WANT(!"main was found");
}

CUresult cuEventRecordWithFlags_ptsz(CUevent event, CUstream stream, unsigned flags) { abort(); }

// A sharing layer defines calls under the driver's names, like the one above, and gets the real ones from
// the resolver. It would call itself for ever if it were given its own.
SCENARIO(hook_of_the_same_name) {
	set_up();
	OK(cu.cuEventRecordWithFlags_ptsz(event, stream, 0));
}

static void wait_for_ever(void) {
	set_up();
	for (;;) launch(stream, 300 * US, PLAIN), OK(cu.cuStreamSynchronize(stream));
}

SCENARIO(exit_during_waits) {
	use_real_time();
	meanwhile(wait_for_ever);
}

// Whichever of the shim's own calls fails, the program's calls still work.
SCENARIO(failing_call) {
	seen->failing = arguments[0];
	set_up();
	if (strstr(seen->failing, "Uuid")) WANT_EQ(true_flags(), 0); // an unknown device has no mode
	for (int round = 0; round < 3; round++) {
		int64_t began = clock_state.now;
		launch(stream, MS, PLAIN);
		OK(cu.cuEventRecord(event, stream));
		OK(round == 0 ? cu.cuStreamSynchronize(stream) : round == 1 ? cu.cuCtxSynchronize() : cu.cuEventSynchronize(event));
		WANT_GE(clock_state.now - began, MS);
	}
}

// The arguments are the queue's depth and a kernel's length. The GPU never runs dry, and a pause
// that does not sleep yields, as the driver does there under every flag.
SCENARIO(full_queue) {
	set_up();
	seen->queue_depth = atoi(arguments[0]);
	int64_t length = atoi(arguments[1]), began = clock_state.now, launches = seen->queue_depth + 2000;
	const int64_t host_time = 2 * US;
	clock_state.fixed_lateness = 5 * US;
	for (int i = 0; i < launches; i++) {
		OK(i % 3 == 0   ? cu.cuLaunchKernel((CUfunction)PLAIN, length, 1, 1, 2, 3, 4, 5, stream, NULL, NULL)
		   : i % 3 == 1 ? cu.cuGraphLaunch((CUgraphExec)length, stream)
		                : cu.cuMemsetD8Async(0, 0, length, stream));
		clock_state.now += host_time;
	}
	int64_t waiting = clock_state.now - began - launches * host_time;
	WANT_EQ(seen->idle_time, 0);
	WANT_GT(real_yields, 0);
	WANT_GT(clock_state.asleep, waiting * 8 / 10);
	WANT_LE(clock_state.longest_sleep, 110 * US);
}

// fill_queue launches long kernels and then empty ones, for which the host is the slower side. It
// returns how long the launches took.
static int64_t fill_queue(int64_t long_kernel, int empty_kernels) {
	int64_t began = clock_state.now;
	launch(stream, long_kernel, PLAIN);
	for (int i = 0; i < empty_kernels; i++) launch(stream, US, PLAIN), clock_state.now += 3 * US;
	return clock_state.now - began;
}

// Waking late from a full queue is not free when empty kernels follow. It costs about 1% at most, with
// a wait after each round or without, and whatever the queue did before.
SCENARIO(full_queue_then_empty_kernels) {
	set_up();
	clock_state.fixed_lateness = 7 * US;
	fill_queue(1000 * MS, 4000);
	for (int waits = 0; waits < 2; waits++) {
		for (int64_t length = 3200 * US; length < 30 * MS; length += length / 4) {
			int64_t taken = 0, least = 0;
			for (int i = 0; i < 20; i++) {
				int64_t kernel = length + rand() % (200 * US);
				taken += fill_queue(kernel, 2100);
				least += kernel + (2100 - seen->queue_depth + 1) * 3 * US;
				if (waits) OK(cu.cuStreamSynchronize(stream));
			}
			WANT_LT(taken, least + (20 * length - 20 * 3060 * US) / 70 + 100 * US);
		}
	}
}

// Device 1 spins. A launch that pauses has its stream's mode, whichever context is current.
SCENARIO(full_queue_of_another_device) {
	start(1);
	CUstream spinning = new_stream();
	set_mode(1, SPIN);
	set_up();
	seen->queue_depth = 4;
	for (int i = 0; i < 10; i++) launch(spinning, 5 * MS, PLAIN);
	WANT_GT(real_yields, 0);
	WANT_EQ(clock_state.sleeps, 0);
}

// A wait of any other kind shows that the queue is no longer full.
SCENARIO(full_queue_after_a_wait) {
	set_up();
	seen->queue_depth = 4;
	for (int way = 0; way < 2; way++) {
		for (int i = 0; i < 10; i++) launch(stream, 20 * MS, PLAIN);
		if (way == 0) clock_state.now += 100 * MS;
		OK(way == 0 ? cu.cuStreamSynchronize(stream) : cu.cuMemFree_v2(0));
		int sleeps = clock_state.sleeps;
		for (int i = 0; i < 6; i++) launch(stream, 100 * US, PLAIN);
		WANT_EQ(clock_state.sleeps, sleeps);
	}
}

// A launch that waits for its code to be loaded has no queue in front of it to hide a long sleep.
SCENARIO(first_launch) {
	set_up();
	seen->queue_depth = 4;
	for (int i = 0; i < 10; i++) launch(stream, 20 * MS, PLAIN);
	clock_state.now += 100 * MS;
	clock_state.longest_sleep = 0;
	launch(stream, 100 * US, PLAIN);
	launch(stream, US, LOADS);
	WANT_LT(clock_state.longest_sleep, 50 * US);
}

// Launches go on for as long as the driver takes them, although the first waits for the last.
SCENARIO(kernel_waits_for_a_later_launch) {
	set_up();
	seen->queue_depth = MAX_QUEUE_DEPTH;
	launch(stream, 0, WAITS_FOR_SIGNAL);
	for (int i = 1; i < MAX_QUEUE_DEPTH; i++) launch(stream, US, PLAIN);
	launch(new_stream(), 0, SIGNALS);
	WANT_EQ(clock_state.sleeps, 0);
	OK(cu.cuStreamSynchronize(stream));
}

static void *work(void *number) {
	CUcontext own;
	start((intptr_t)number % 2);
	if ((intptr_t)number % 16 == 0) OK(cu.cuCtxCreate_v2(&own, 0, 0));
	CUevent done = new_event();
	for (int i = 0; i < 10; i++) {
		CUstream on = i % 3 == 0 ? new_stream() : i % 3 == 1 ? NULL : CU_STREAM_PER_THREAD;
		for (int j = 0; j < 10; j++) launch(on, j < 6 ? 10 * US : 1, PLAIN);
		OK(cu.cuEventRecord(done, on));
		OK(i % 5 == 0   ? cu.cuStreamSynchronize(on)
		   : i % 5 == 1 ? cu.cuEventSynchronize(done)
		   : i % 5 == 2 ? cu.cuCtxSynchronize()
		   : i % 5 == 3 ? cu.cuMemFree_v2(0)
		                : cu.cuMemcpyDtoHAsync_v2(pageable, DEVICE_MEMORY, 8, on));
		OK(cu.cuEventQuery(done));
		set_mode((intptr_t)number % 2, i % 2 ? BLOCK : ADAPTIVE);
		WANT_EQ(context_flags(), 4);
	}
	return NULL;
}

// More threads than the page has slots, and more streams than the shim remembers.
SCENARIO(threads) {
	enum { THREADS = 300, AT_ONCE = 30 };
	pthread_t threads[AT_ONCE];
	use_real_time();
	OK(cu.cuInit(0));
	for (int started = 0; started < THREADS; started += AT_ONCE) {
		for (intptr_t i = 0; i < AT_ONCE; i++) WANT_EQ(pthread_create(&threads[i], NULL, work, (void *)i), 0);
		for (int i = 0; i < AT_ONCE; i++) WANT_EQ(pthread_join(threads[i], NULL), 0);
	}
}
