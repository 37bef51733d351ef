// What the test programs can see and set in the test driver.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "../native/driver/driver_calls.h"
#include "../native/driver/driver_types.h"

// Calls that the shim has no part in.
#define OTHER_CALLS(X) \
	X(cuInit, (unsigned)) \
	X(cuDevicePrimaryCtxReset_v2, (CUdevice)) \
	X(cuCtxFromGreenCtx, (CUcontext *, CUgreenCtx)) \
	X(cuGreenCtxDestroy, (CUgreenCtx)) \
	X(cuEventCreate, (CUevent *, unsigned)) \
	X(cuMemFree_v2, (CUdeviceptr))

// A kernel's function is its kind, and its grid its length in nanoseconds unless it has an argument for that.
// The first launch of a LOADS kernel waits for its context, as one does whose code is loaded lazily.
enum kernel { PLAIN = 1, WAITS_FOR_SIGNAL, SIGNALS, FAULTS, LOADS };

enum { MAX_QUEUE_DEPTH = 4096, UNKNOWN_VERSION = 99000, CU_CTX_MAP_HOST = 8 };
enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, ILLEGAL_ADDRESS = 700, UNKNOWN_ERROR = 999 };

// Addresses; all others are pageable memory, which is copied in parts of COPY_PART bytes.
// A part takes PART_TIME, and the host HOST_TIME between two.
enum { DEVICE_MEMORY = 0x1000, PINNED_MEMORY = 0x2000, COPY_PART = 1 << 20, PART_TIME = 80000, HOST_TIME = 5000 };

struct CUDA_MEMCPY2D_st {
	CUdeviceptr to, from;
	size_t bytes;
};
struct CUDA_MEMCPY3D_st {
	CUdeviceptr to, from;
	size_t bytes;
};
struct CUDA_MEMCPY3D_PEER_st {
	CUdeviceptr to, from;
	size_t bytes;
};
struct CUDA_MEMCPY3D_BATCH_OP_st {
	CUdeviceptr to, from;
	size_t bytes;
};

// The driver makes no use of these arguments, but fails a call in which they have other values.
#define TO_CONTEXT ((CUcontext)11)
#define FROM_CONTEXT ((CUcontext)12)
#define COPY_ATTRIBUTES ((CUmemcpyAttributes *)13)
#define ATTRIBUTE_STARTS ((size_t *)14)
#define FAILED_COPY ((size_t *)15)
#define HOST_DATA ((void *)16)
enum { ATTRIBUTE_COUNT = 17, CALL_FLAGS = 18 };

struct mock {
	int calls, inits;
	int calls_without_context; // that failed for lack of one
	// actions counts the calls that are not reads, and the rest describes the latest of them.
	int actions;
	const char *action;
	int64_t action_time;
	int flag_writes;
	int looks, yields;                  // at unfinished work, and the calls of sched_yield between them
	int64_t idle_time;                  // between kernels of a stream
	CUdeviceptr copied_to, copied_from; // by the latest copy
	size_t copied_bytes;

	bool card_has_other_uuid, has_mig_name; // the two signs of a MIG instance
	int queue_depth;
	int64_t recovery_time; // that a wait takes longer if its thread has slept in it
	const char *failing; // the name of a call that fails
	// pass_time is set if the clock is made up.
	void (*pass_time)(int64_t length);
	// callback runs as each action begins, on the calling thread, as a profiler's does.
	void (*callback)(const char *name);
	// own_function returns the driver's own address for a call that the shim knows, or null.
	void *(*own_function)(const char *name);
};
