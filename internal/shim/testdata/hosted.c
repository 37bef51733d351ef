// A C library, linked against the driver, for a Go program to host. The program must preload fake_libc.c.
#include "program.h"

#define DECLARE(name, parameters) CUresult name parameters;
ALL_CALLS(DECLARE)
OTHER_CALLS(DECLARE)

extern struct mock mock;

// wait_once waits in a context of the library's own, which it creates with the flag
// yield at the first call. It returns the flags in force, plus 100 if the driver's pauses slept.
int wait_once(CUdevice device) {
	static CUcontext contexts[2];
	unsigned flags;
	if (!contexts[device]) cuCtxCreate_v2(&contexts[device], CU_CTX_SCHED_YIELD, device), cuCtxPopCurrent_v2(&contexts[device]);
	cuCtxPushCurrent_v2(contexts[device]);
	int sleeps = clock_state.sleeps;
	mock.pass_time = pass_time;
	cuLaunchKernel((CUfunction)PLAIN, 10 * MS, 1, 1, 2, 3, 4, 5, NULL, NULL, NULL);
	cuCtxSynchronize();
	cuCtxGetFlags(&flags);
	cuCtxPopCurrent_v2(&contexts[device]);
	return (flags & CU_CTX_SCHED_MASK) + 100 * (clock_state.sleeps > sleeps);
}

// The rest imitates the CUDA runtime, which uses the primary context through addresses that it takes once.
static struct calls taken;

// start_runtime starts CUDA, and takes the addresses.
void start_runtime(void) {
	CUdriverProcAddressQueryResult status;
#define TAKE(name, parameters) cuGetProcAddress_v2(#name, (void **)&taken.name, 13000, 0, &status);
	ALL_CALLS(TAKE)
	OTHER_CALLS(TAKE)
	taken.cuInit(0);
}

// percent_asleep waits for a kernel of the given length, and returns the share of that time for which it slept.
// It returns -1 if the wait really yielded, which costs speed on a shared core.
int percent_asleep(CUdevice device, int microseconds) {
	CUcontext context;
	taken.cuDevicePrimaryCtxRetain(&context, device);
	taken.cuCtxPushCurrent_v2(context);
	mock.pass_time = pass_time;
	int64_t began = clock_state.now, asleep = clock_state.asleep, length = microseconds * US;
	int yields = real_yields;
	taken.cuLaunchKernel((CUfunction)PLAIN, length, 1, 1, 2, 3, 4, 5, NULL, NULL, NULL);
	taken.cuCtxSynchronize();
	taken.cuCtxPopCurrent_v2(&context);
	WANT_LT(clock_state.now - began, length + length / 50);
	return real_yields > yields ? -1 : 100 * (clock_state.asleep - asleep) / length;
}

// primary_flags returns those that the driver really has for a primary context.
int primary_flags(CUdevice device) {
	unsigned flags;
	int active;
	((__typeof__(taken.cuDevicePrimaryCtxGetState))mock.own_function("cuDevicePrimaryCtxGetState"))(device, &flags, &active);
	return flags;
}

// fail_flag_writes makes every write of a primary context's flags fail from now on.
void fail_flag_writes(void) { mock.failing = "cuDevicePrimaryCtxSetFlags_v2"; }

// set_primary_flags sets them as a library does that goes round the shim.
void set_primary_flags(CUdevice device, unsigned flags) {
	cuInit(0);
	((__typeof__(taken.cuDevicePrimaryCtxSetFlags_v2))mock.own_function("cuDevicePrimaryCtxSetFlags_v2"))(device, flags);
}

int driver_calls(void) { return mock.calls; }
