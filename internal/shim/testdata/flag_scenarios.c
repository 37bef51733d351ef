// Scenarios of modes and flags.
#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

// sleeps_on waits for a millisecond of work on a stream, and says whether the shim slept in that.
static bool sleeps_on(CUstream stream) {
	int sleeps = clock_state.sleeps, yields = seen->yields - real_yields;
	launch(stream, MS, PLAIN);
	OK(cu.cuStreamSynchronize(stream));
	if (clock_state.sleeps <= sleeps) WANT_EQ(seen->yields - real_yields, yields); // otherwise each pause is the real one
	return clock_state.sleeps > sleeps;
}

static bool shim_sleeps(void) { return sleeps_on(NULL); }

// Prints the flags of each device's context, and whether the driver or the shim decided how to wait.
// An argument is put into CUDACTX_SYNC first, as a script might after its imports.
SCENARIO(modes) {
	int count;
	if (arguments[0]) setenv("CUDACTX_SYNC", arguments[0], 1);
	OK(cu.cuInit(0));
	OK(cu.cuDeviceGetCount(&count));
	for (CUdevice device = 0; device < count; device++) {
		OK(cu.cuDevicePrimaryCtxSetFlags(device, CU_CTX_SCHED_YIELD));
		start(device);
		bool slept = shim_sleeps();
		printf("%u %s\n", context_flags(), slept ? "shim" : "driver");
	}
}

static unsigned primary_flags_of(CUdevice device) {
	unsigned flags;
	int active;
	OK(cu.cuDevicePrimaryCtxGetState(device, &flags, &active));
	return flags;
}

SCENARIO(primary_flags) {
	start(0);
	WANT_EQ(primary_flags_of(0), 4);
	WANT_EQ(context_flags(), 4);
	WANT_EQ(true_flags(), 2);
	OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, 0xe1));
	WANT_EQ(primary_flags_of(0), 0xe4);
	WANT_EQ(true_flags(), 0xe2);
	WANT_EQ(cu.cuDevicePrimaryCtxSetFlags_v2(0, 3), INVALID_VALUE);
	WANT_EQ(cu.cuDevicePrimaryCtxSetFlags(0, 1), 708);

	int writes = seen->flag_writes;
	OK(cu.cuCtxSetFlags(0x80));
	start(0);
	WANT(shim_sleeps());
	WANT_EQ(true_flags(), 0x82);
	WANT_EQ(seen->flag_writes, writes + 1);

	OK(cu.cuDevicePrimaryCtxReset_v2(0));
	start(0);
	WANT_EQ(primary_flags_of(0), 4);
	WANT(shim_sleeps());

	OK(cu.cuDevicePrimaryCtxSetFlags(1, 0x11));
	int calls = seen->calls;
	WANT_EQ(primary_flags_of(1), 0x14);
	WANT_EQ(seen->calls, calls + 1);

	// A flag that was written behind the shim's back shows as it is.
	OK(((__typeof__(cu.cuCtxSetFlags))from_driver("cuCtxSetFlags"))(CU_CTX_SCHED_SPIN));
	WANT_EQ(context_flags(), 1);
}

SCENARIO(own_contexts) {
	CUcontext context;
	OK(cu.cuInit(0));
	OK(cu.cuCtxCreate_v2(&context, 0x11, 0));
	WANT_EQ(true_flags(), 0x12);
	WANT_EQ(context_flags(), 0x14);
	OK(cu.cuCtxSetFlags(0x21));
	WANT(shim_sleeps());
	WANT_EQ(true_flags(), 0x22);
	WANT_EQ(cu.cuCtxCreate_v2(&context, 5, 0), INVALID_VALUE);

	// More come and go than the shim has room for at once, and it still knows the first.
	for (int i = 0; i < 3000; i++) {
		OK(i % 2 ? cu.cuCtxCreate_v3(&context, NULL, 0, 1, 1) : cu.cuCtxCreate_v4(&context, NULL, 1, 1));
		WANT_EQ(true_flags(), 2);
		OK(cu.cuCtxDestroy_v2(context));
	}
	set_mode(0, SPIN);
	WANT_EQ(context_flags(), 1);
	WANT_EQ(true_flags(), 0x21);
}

SCENARIO(green_context) {
	CUgreenCtx green;
	CUcontext context;
	OK(cu.cuInit(0));
	OK(cu.cuGreenCtxCreate(&green, NULL, 1, 1));
	OK(cu.cuCtxFromGreenCtx(&context, green));
	OK(cu.cuCtxSetCurrent(context));
	WANT(shim_sleeps());
	WANT_EQ(context_flags(), 4);
}

// A manager changes the mode, and writes the primary context's flags only if they read differently.
SCENARIO(changes_of_mode) {
	CUcontext own;
	OK(cu.cuInit(0));
	set_mode(0, KEEP);
	OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, 0x44));
	CUcontext primary = start(0);
	OK(cu.cuCtxCreate_v2(&own, 0x22, 0));
	WANT(!shim_sleeps());
	WANT_EQ(context_flags(), 2);

	set_mode(0, BLOCK);
	WANT(shim_sleeps());
	WANT_EQ(true_flags(), 0x22);
	WANT_EQ(context_flags(), 4);
	OK(cu.cuCtxSetCurrent(primary));
	WANT(shim_sleeps());
	WANT_EQ(true_flags(), 0x42);

	int writes = seen->flag_writes;
	set_mode(0, ADAPTIVE);
	set_mode(0, DEFAULT + 1); // which is no mode
	WANT(shim_sleeps());
	set_mode(0, KEEP); // which leaves the mode in force, until the program chooses another
	WANT(shim_sleeps());
	WANT_EQ(context_flags(), 4);
	WANT_EQ(seen->flag_writes, writes);
	OK(cu.cuCtxSetFlags(2));
	WANT(!shim_sleeps());
	WANT_EQ(context_flags(), 2);
}

// writes_for changes the mode, and returns how many writes of flags that costs when the current context next waits.
static int writes_for(int mode) {
	int writes = seen->flag_writes;
	set_mode(0, mode);
	wait_for(0);
	int calls = seen->calls;
	wait_for(0);
	WANT_EQ(seen->calls, calls + 3); // from then on, the shim only asks for the current context, and not in a launch
	return seen->flag_writes - writes;
}

// The driver may block a write, so the shim makes none that it can do without.
SCENARIO(no_needless_write) {
	CUcontext own;
	OK(cu.cuInit(0));
	OK(cu.cuCtxCreate_v2(&own, 0, 0));
	WANT(shim_sleeps());
	WANT_EQ(seen->flag_writes, 0);
	WANT_EQ(writes_for(BLOCK), 0);
	WANT_EQ(writes_for(SPIN), 1);
	WANT_EQ(writes_for(KEEP), 0);
	WANT_EQ(writes_for(BLOCK), 1);

	set_mode(0, KEEP);
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_SPIN));
	WANT_EQ(writes_for(BLOCK), 1);
	WANT(shim_sleeps());
	start(0);
	WANT_EQ(writes_for(ADAPTIVE), 0);
	WANT_EQ(writes_for(SPIN), 1);
}

static CUstream unseen_stream(void) {
	CUstream stream;
	OK(((__typeof__(cu.cuStreamCreate))from_driver("cuStreamCreate"))(&stream, 1));
	return stream;
}

// Device 0 sleeps, and device 1 has the mode yield.
SCENARIO(two_modes) {
	CUstream streams[2];
	CUevent events[2];
	CUcontext contexts[2];
	for (int device = 0; device < 2; device++) {
		contexts[device] = start(device);
		streams[device] = new_stream();
		if (device == 1) OK(cu.cuStreamCreateWithPriority(&streams[device], 0, 0));
		events[device] = new_event();
	}
	for (int round = 0; round < 12; round++) {
		int device = round % 2, way = round / 2, sleeps = clock_state.sleeps, yields = real_yields;
		CUcontext other = contexts[1 - device];
		OK(cu.cuCtxSetCurrent(other));
		launch(streams[device], 2 * MS, PLAIN);
		OK(cu.cuEventRecord(events[device], streams[device]));
		if (way == 0) OK(cu.cuStreamSynchronize(streams[device]));
		if (way == 1) OK(cu.cuEventSynchronize(events[device]));
		if (way == 2) OK(cu.cuCtxSynchronize_v2(contexts[device]));
		if (way == 3) OK(cu.cuCtxSetCurrent(contexts[device]));
		if (way >= 4) OK(cu.cuCtxPushCurrent_v2(contexts[device]));
		if (way == 5) OK(cu.cuCtxPushCurrent_v2(other)), OK(cu.cuCtxPopCurrent_v2(&other));
		if (way >= 3) OK(cu.cuMemFree_v2(0));
		WANT_EQ((clock_state.sleeps > sleeps), (device == 0));
		WANT_EQ((real_yields > yields), (device == 1));
	}
	for (int device = 0; device < 2; device++) {
		OK(cu.cuCtxSetCurrent(contexts[device]));
		WANT_EQ(sleeps_on(CU_STREAM_PER_THREAD), (device == 0));
		WANT_EQ(sleeps_on(unseen_stream()), (device == 0));
	}

	// With no context to go by, a stream is taken to be of the device that was started last.
	start(0);
	CUstream unseen = unseen_stream();
	OK(cu.cuCtxSetCurrent(NULL));
	WANT(sleeps_on(unseen));
}

// Device 0 sleeps, and device 1 has the mode yield. There are far more streams and events than the shim keeps hints for.
SCENARIO(many_handles) {
	enum { HANDLES = 3000 };
	static CUstream streams[HANDLES];
	static CUevent events[HANDLES];
	CUcontext contexts[] = {start(0), start(1)};
	int64_t began = clock_state.now;
	for (int i = 0; i < HANDLES; i++) {
		OK(cu.cuCtxSetCurrent(contexts[i % 2]));
		streams[i] = new_stream();
		events[i] = new_event();
		OK(cu.cuGraphLaunch((CUgraphExec)((i + 1) * 5 * MS), streams[i]));
		OK(cu.cuEventRecord(events[i], streams[i]));
	}
	for (int i = 0; i < HANDLES; i += i == 99 ? HANDLES - 199 : 1) { // the first hundred, and the last
		if (i == HANDLES - 100) clock_state.now = began + i * 5 * MS;
		int sleeps = clock_state.sleeps;
		OK(cu.cuCtxSetCurrent(contexts[1 - i % 2]));
		OK(i % 4 < 2 ? cu.cuStreamSynchronize(streams[i]) : cu.cuEventSynchronize(events[i]));
		WANT_EQ((clock_state.sleeps > sleeps), (i % 2 == 0));
	}

	// A handle that comes back unseen is no longer that of its old context.
	OK(cu.cuStreamDestroy_v2(streams[1]));
	OK(cu.cuCtxSetCurrent(contexts[0]));
	WANT_EQ(unseen_stream(), streams[1]);
	WANT(sleeps_on(streams[1]));
	OK(cu.cuEventDestroy_v2(events[1]));
	CUevent event = new_event();
	launch(streams[1], 5 * MS, PLAIN);
	OK(((__typeof__(cu.cuEventRecord))from_driver("cuEventRecord"))(event, streams[1]));
	int sleeps = clock_state.sleeps;
	OK(cu.cuEventSynchronize(event));
	WANT_EQ(event, events[1]);
	WANT_GT(clock_state.sleeps, sleeps);
}

// Device 0 sleeps, and device 1 has the mode yield. Each handle is destroyed on one and given out on the other.
SCENARIO(reused_handles) {
	OK(cu.cuInit(0));
	for (int round = 0; round < 4; round++) {
		CUdevice device = round % 2;
		CUgreenCtx green;
		CUcontext context;
		OK(cu.cuGreenCtxCreate(&green, NULL, device, 1));
		OK(cu.cuCtxFromGreenCtx(&context, green));
		OK(cu.cuCtxSetCurrent(context));
		WANT_EQ(shim_sleeps(), (device == 0));
		WANT_EQ(context_flags(), (device == 0 ? 4 : 2));

		CUstream stream = new_stream();
		WANT_EQ(sleeps_on(stream), (device == 0));
		OK(cu.cuStreamDestroy_v2(stream));
		OK(cu.cuGreenCtxDestroy(green));
	}
}

static void (*at_write)(void);

static void call_at_write(const char *name) {
	if (!strstr(name, "SetFlags")) return;
	seen->callback = NULL;
	at_write();
}

// at_next_write has a function called as the driver begins the next write of flags.
static void at_next_write(void (*run)(void)) {
	at_write = run;
	seen->callback = call_at_write;
}

static void write_a_bit(void) { OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, 0x80)); }

static void let_another_thread_write(void) { meanwhile(write_a_bit); }

// The program writes its flags just after the shim has read them.
SCENARIO(no_bit_is_lost) {
	at_next_write(let_another_thread_write);
	start(0);
	join_other_thread();
	WANT_EQ(primary_flags_of(0), 0x84);
}

static void retain(void) { start(0); }

// A profiler's callback starts the device, or writes flags, in the middle of a write.
SCENARIO(nested_writes) {
	alarm(10);
	OK(cu.cuInit(0));
	at_next_write(retain);
	write_a_bit();
	WANT_EQ(primary_flags_of(0), 0x84);
	WANT(shim_sleeps());

	OK(cu.cuDevicePrimaryCtxReset_v2(0));
	at_next_write(write_a_bit);
	start(0);
	set_mode(0, SPIN); // which reaches the flags only if their lock is still sound
	WANT_EQ(context_flags() % 8, 1);
}

static void retain_and_wait(void) { start(0), WANT(shim_sleeps()); }

static CUcontext primary;

static void retain_only(void) { OK(cu.cuDevicePrimaryCtxRetain(&primary, 0)); }

static void wait_for_a_retain(void) { meanwhile(retain_only), join_other_thread(); }

// The driver holds up a write of one context's flags until another thread has started the primary one.
SCENARIO(retain_beside_a_blocked_write) {
	CUcontext own;
	alarm(10);
	OK(cu.cuInit(0));
	OK(cu.cuCtxCreate_v2(&own, 0, 0));
	at_next_write(wait_for_a_retain);
	OK(cu.cuCtxSetFlags(0x80));
	OK(cu.cuCtxSetCurrent(primary));
	WANT(shim_sleeps());
}

static void retain_and_read_flags(void) { retain_only(), WANT_EQ(primary_flags_of(0), 4); }

static void let_another_thread_retain(void) { meanwhile(retain_and_read_flags); }

// A thread that starts the device while another writes its flags waits for those.
SCENARIO(two_first_retains) {
	clock_state.now = (time(NULL) + 3600) * 1000 * MS; // so that the shim's timeout of a second ends in an hour
	at_next_write(let_another_thread_retain);
	start(0);
	join_other_thread();
	WANT_EQ(seen->flag_writes, 1);
}

static void retain_often(void) {
	for (int i = 0; i < 20; i++) retain_only();
}

static void change_mode_and_wait(void) { WANT_EQ(writes_for(SPIN), 0); }

// While a write is under way, neither a further retain nor a change of mode waits for it, or writes.
SCENARIO(calls_during_a_write) {
	alarm(10);
	use_real_time();
	start(0);
	at_next_write(retain_often);
	write_a_bit();
	at_next_write(change_mode_and_wait);
	write_a_bit();
	WANT_EQ(context_flags(), 0x81);
}

static void fork_and_retain(void) {
	int status;
	pid_t child = fork();
	if (child == 0) alarm(10), retain_and_wait(), _exit(0);
	WANT_EQ(waitpid(child, &status, 0), child);
	WANT_EQ(status, 0);
}

// The shim writes flags under a lock, whose holder the child lacks.
SCENARIO(fork_under_a_lock) {
	OK(cu.cuInit(0));
	at_next_write(fork_and_retain);
	OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, 0));
	WANT(!seen->callback);
}

// The shim is turned off, by the environment or else by the argument, which a script sets after its imports.
SCENARIO(disabled) {
	if (arguments[0]) setenv("CUDACTX_DISABLE", arguments[0], 1);
	start(0);
	WANT_EQ(true_flags(), 0);
	WANT_EQ(seen->flag_writes, 0);
	WANT_LT(page_descriptor(), 0);
	set_mode(0, BLOCK);
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_YIELD));
	WANT(!shim_sleeps());
	WANT_EQ(context_flags(), CU_CTX_SCHED_YIELD);
	WANT_LT(page_descriptor(), 0);
	if (!arguments[0]) WANT_EQ(cu.cuStreamSynchronize, from_driver("cuStreamSynchronize"));
}

// The library that the shim has joined only forwards to the driver.
SCENARIO(forwarded) {
	start(0);
	WANT(map_page()->forwards && !map_page()->redirected);
	wait_for(MS);
	printf("%u\n", true_flags());
}

SCENARIO(old_driver) {
	WANT(!cu.cuCtxSynchronize_v2 && !cu.cuCtxSetFlags && !cu.cuCtxCreate_v4 && !cu.cuGetProcAddress_v2);
	WANT(!dlsym(library, "cuCtxSynchronize_v2") && dlerror());
	start(0);
	WANT(shim_sleeps());
	WANT_EQ(context_flags(), 4);
}

SCENARIO(unknown_version) {
	void *function;
	OK(cu.cuGetProcAddress("cuStreamSynchronize", &function, UNKNOWN_VERSION, 0));
	WANT_EQ(function, from_driver("cuStreamSynchronize_v9"));
	OK(cu.cuGetProcAddress("cuStreamSynchronize", &function, 12000, 0));
	WANT_EQ(function, (void *)cu.cuStreamSynchronize);
	WANT_NE(function, from_driver("cuStreamSynchronize"));
	WANT_EQ(cu.cuGetProcAddress("cuNothing", &function, 12000, 0), 500);
	WANT(!function);
}

// Prints the protection of the driver's memory, which the shim must put back.
SCENARIO(protections) {
	char line[4096], protection[5];
	Dl_info driver;
	FILE *maps = fopen("/proc/self/maps", "r");
	WANT(dladdr(seen, &driver) && maps);
	while (fgets(line, sizeof line, maps)) {
		if (strstr(line, driver.dli_fname) && sscanf(line, "%*s %4s", protection) == 1) puts(protection);
	}
}
