// A driver for testing the shim: two devices whose work takes time, with the real one's flags,
// its full queues, and its way of calling sched_yield between looks at unfinished work.
// With OLD defined, it lacks the newer calls. With NO_YIELD, it never calls sched_yield.
#include "mock.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define DECLARE(name, parameters) CUresult name parameters;
ALL_CALLS(DECLARE)
OTHER_CALLS(DECLARE)

enum { DEVICES = 2, DESTROYED = 709 };

// LOOK_TIME is about as long as a real look or query takes.
enum { LOOK_TIME = 500, SMALL_COPY_TIME = 3000 };

// Work that ends this late is behind a kernel that waits for a signal.
#define SIGNALLED (INT64_MAX / 2)

struct CUstream_st {
	CUcontext context;
	int64_t ends_at, queue[MAX_QUEUE_DEPTH], launches;
	bool capturing; // permanently, and with no effect on its work
};

struct CUctx_st {
	CUdevice device;
	unsigned flags, primary_flags;
	bool active;
	int64_t ends_at;
	struct CUstream_st legacy;
};

struct CUevent_st {
	CUcontext context;
	int64_t ends_at;
};

#ifdef OLD
static void *own_function(const char *name) { return NULL; }
#else
static void *own_function(const char *name) {
#define MATCH(call, parameters) if (strcmp(name, #call) == 0) return (void *)call;
	ALL_CALLS(MATCH)
	OTHER_CALLS(MATCH)
	return NULL;
}
#endif

struct mock mock = {.queue_depth = 1020, .own_function = own_function};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st primary[DEVICES];
static int first_visible, visible;
static bool signalled, faulted, loaded;

static _Thread_local CUcontext stack[8];
static _Thread_local int depth;
static _Thread_local struct CUstream_st per_thread;

static int64_t now(void) {
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void unlock(const bool *unused) { pthread_mutex_unlock(&lock); }

// READ begins a call that changes nothing and never blocks, and ENTER any other.
#define READ \
	__attribute__((cleanup(unlock))) const bool locked = pthread_mutex_lock(&lock) == 0; \
	mock.calls++; \
	if (mock.failing && strcmp(mock.failing, __func__) == 0) return UNKNOWN_ERROR; \
	if (!visible) return NOT_INITIALIZED
#define ENTER \
	if (mock.callback) mock.callback(__func__); \
	READ; \
	mock.actions++, mock.action = __func__, mock.action_time = now()

#define NEED(pointer) if (!(pointer)) return INVALID_VALUE
#define NEED_DEVICE if (device < 0 || device >= visible) return INVALID_DEVICE

#define CURRENT stack[depth]
#define NEED_CONTEXT \
	if (!CURRENT) return mock.calls_without_context++, INVALID_CONTEXT; \
	if (!CURRENT->active) return DESTROYED

static bool passed(int64_t at) { return at >= SIGNALLED ? signalled : now() >= at; }

static void work_on_the_host(int64_t length) {
	if (mock.pass_time) return mock.pass_time(length);
	for (int64_t until = now() + length; now() < until;) continue;
}

// thread_sleeps counts the times that the calling thread has given up its core, for a page fault too.
static long thread_sleeps(void) {
	struct rusage usage;
	return getrusage(RUSAGE_THREAD, &usage), usage.ru_nvcsw;
}

// wait_until waits as the scheduling bits of the flags say.
static CUresult wait_until(int64_t at, unsigned flags) {
	long sleeps = mock.recovery_time ? thread_sleeps() : 0;
	for (bool busy = !passed(at); busy;) {
		busy = !passed(at);
		if (mock.pass_time) mock.pass_time(LOOK_TIME);
		if (!busy) break;
		mock.looks++;
#ifndef NO_YIELD
		mock.yields += !!(flags & CU_CTX_SCHED_YIELD);
#endif
		pthread_mutex_unlock(&lock);
#ifndef NO_YIELD
		if (flags & CU_CTX_SCHED_YIELD) sched_yield();
#endif
		if ((flags & CU_CTX_SCHED_BLOCKING_SYNC) && !mock.pass_time) usleep(1000);
		pthread_mutex_lock(&lock);
	}
	if (mock.recovery_time && thread_sleeps() > sleeps) usleep(mock.recovery_time / 1000);
	return faulted ? ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUresult query(int64_t at) {
	if (mock.pass_time) mock.pass_time(LOOK_TIME);
	return !passed(at) ? CUDA_ERROR_NOT_READY : faulted ? ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream, CUstream null_stream) {
	if (!stream) stream = null_stream;
	if (stream == CU_STREAM_LEGACY) return &CURRENT->legacy;
	if (stream != CU_STREAM_PER_THREAD) return stream;
	per_thread.context = CURRENT;
	return &per_thread;
}

// TWINS defines a call and its per-thread twin. In the body, s is the stream.
#define TWINS(name, suffix, parameters, stream, ...) \
	ON_STREAM(name, parameters, stream, CU_STREAM_LEGACY, __VA_ARGS__) \
	ON_STREAM(name##suffix, parameters, stream, CU_STREAM_PER_THREAD, __VA_ARGS__)
#define ON_STREAM(name, parameters, stream, null_stream, ...) \
	CUresult name parameters { \
		ENTER; \
		if ((uintptr_t)(stream) <= 2) { NEED_CONTEXT; } \
		CUstream s = resolve(stream, null_stream); \
		__VA_ARGS__; \
	}

// Devices and contexts

CUresult cuInit(unsigned zero) {
	const char *devices = getenv("CUDA_VISIBLE_DEVICES");
	if (devices && !*devices) return 100;
	first_visible = devices ? atoi(devices) : 0;
	visible = devices ? 1 : DEVICES;
	if (mock.inits++ == 0) dup(STDERR_FILENO); // a descriptor that must not reach a program that is started
	return 0;
}

CUresult cuDriverGetVersion(int *version) { return *version = 13000, 0; }
CUresult cuDeviceGetCount(int *count) { READ; return *count = visible, 0; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { return snprintf(name, size, mock.has_mig_name ? "Mock GPU MIG 1g.10gb" : "Mock GPU"), 0; }
CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device) { return snprintf(id, size, "0000:3%d:00.0", device), 0; }
CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device) { return *value = 0, 0; }
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) { return *bytes = 1 << 30, 0; }

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
	READ;
	NEED_DEVICE;
	memset(uuid, mock.card_has_other_uuid ? 0xcc : 0xa0 + first_visible + device, sizeof *uuid);
	return 0;
}

static bool valid(unsigned flags) { return __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1 && !(flags & CU_CTX_MAP_HOST); }

static CUcontext activate(CUcontext context, CUdevice device) {
	context->active = true;
	context->device = device;
	return context->legacy.context = context;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { ENTER; NEED_DEVICE; NEED(context); return *context = activate(&primary[device], device), 0; }
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return 0; }
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { ENTER; return memset(&primary[device], 0, sizeof *primary), 0; }

static CUresult set_primary_flags(CUdevice device, unsigned flags) {
	NEED_DEVICE;
	if (!valid(flags)) return INVALID_VALUE;
	return mock.flag_writes++, primary[device].flags = primary[device].primary_flags = flags, 0;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) { ENTER; return primary[device].active ? 708 : set_primary_flags(device, flags); }

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
	READ;
	NEED_DEVICE;
	if (flags) *flags = primary[device].primary_flags;
	return *active = primary[device].active, 0;
}

static CUresult create(CUcontext *context, unsigned flags, CUdevice device) {
	NEED_DEVICE;
	NEED(context);
	if (!valid(flags)) return INVALID_VALUE;
	stack[++depth] = *context = activate(calloc(1, sizeof **context), device);
	return (*context)->flags = flags, 0;
}

CUresult cuCtxCreate_v2(CUcontext *c, unsigned flags, CUdevice device) { ENTER; return create(c, flags, device); }
CUresult cuCtxCreate_v3(CUcontext *c, CUexecAffinityParam *p, int n, unsigned flags, CUdevice device) { ENTER; return create(c, flags, device); }
CUresult cuCtxDestroy_v2(CUcontext context) { ENTER; NEED(context); return depth -= CURRENT == context, context->active = false, 0; }
CUresult cuCtxGetCurrent(CUcontext *context) { READ; return *context = CURRENT, 0; }
CUresult cuCtxSetCurrent(CUcontext context) { ENTER; return CURRENT = context, 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { ENTER; return stack[++depth] = context, 0; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { ENTER; return *context = stack[depth--], 0; }
CUresult cuCtxGetDevice(CUdevice *device) { READ; NEED_CONTEXT; return *device = CURRENT->device, 0; }
CUresult cuCtxGetFlags(unsigned *flags) { READ; NEED_CONTEXT; NEED(flags); return *flags = (CURRENT->flags & ~0x60u) | CU_CTX_MAP_HOST, 0; }
CUresult cuCtxSynchronize(void) { ENTER; NEED_CONTEXT; return wait_until(CURRENT->ends_at, CURRENT->flags); }
CUresult cuMemFree_v2(CUdeviceptr address) { ENTER; NEED_CONTEXT; return wait_until(CURRENT->ends_at, CURRENT->flags); }

// true_flags are the current context's, as no driver call shows them.
unsigned true_flags(void) { return CURRENT->flags; }

// release_lock is for a program that leaves a call from pass_time, and does not return.
void release_lock(void) { pthread_mutex_unlock(&lock); }

// Streams and launches

// The next stream gets the handle of the last one that was destroyed.
static CUstream destroyed_stream;
CUresult cuStreamDestroy_v2(CUstream stream) { READ; return destroyed_stream = stream, 0; }

static CUresult new_stream(CUstream *stream) {
	NEED_CONTEXT;
	NEED(stream);
	*stream = destroyed_stream ? memset(destroyed_stream, 0, sizeof **stream) : calloc(1, sizeof **stream);
	destroyed_stream = NULL;
	return (*stream)->context = CURRENT, 0;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { ENTER; return new_stream(stream); }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) { ENTER; return new_stream(stream); }

TWINS(cuStreamQuery, _ptsz, (CUstream on), on, return query(s->ends_at))
TWINS(cuStreamSynchronize, _ptsz, (CUstream on), on, return wait_until(s->ends_at, s->context->flags))

// A full queue yields under every flag.
static CUresult launch(CUstream s, int64_t length, enum kernel kind) {
	if (kind == LOADS && !loaded) loaded = true, wait_until(s->context->ends_at, s->context->flags);
	int64_t *place = &s->queue[s->launches++ % mock.queue_depth];
	wait_until(*place, CU_CTX_SCHED_YIELD);
	if (passed(s->ends_at)) {
		if (s->launches > 1) mock.idle_time += now() - s->ends_at;
		s->ends_at = now();
	}
	*place = s->ends_at = kind == WAITS_FOR_SIGNAL ? SIGNALLED : s->ends_at + length;
	if (s->ends_at > s->context->ends_at) s->context->ends_at = s->ends_at;
	signalled |= kind == SIGNALS;
	faulted |= kind == FAULTS;
	return 0;
}

#define SHAPE unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz, unsigned shared
#define CHECK_SHAPE if (y != 1 || z != 1 || bx != 2 || by != 3 || bz != 4 || shared != 5) abort()

TWINS(cuLaunchKernel, _ptsz, (CUfunction f, SHAPE, CUstream on, void **arguments, void **extra), on, CHECK_SHAPE;
      return launch(s, arguments ? *(int64_t *)*arguments : x, (intptr_t)f))
TWINS(cuLaunchCooperativeKernel, _ptsz, (CUfunction f, SHAPE, CUstream on, void **arguments), on, CHECK_SHAPE; return launch(s, x, (intptr_t)f))
TWINS(cuLaunchKernelEx, _ptsz, (const CUlaunchConfig *c, CUfunction f, void **arguments, void **extra), c ? c->hStream : NULL,
      NEED(c); return launch(s, c->gridDimX, (intptr_t)f))
TWINS(cuGraphLaunch, _ptsz, (CUgraphExec length, CUstream on), on, return launch(s, (intptr_t)length, PLAIN))
TWINS(cuMemsetD8Async, _ptsz, (CUdeviceptr to, unsigned char value, size_t n, CUstream on), on, return launch(s, n, PLAIN))
TWINS(cuMemsetD32Async, _ptsz, (CUdeviceptr to, unsigned value, size_t n, CUstream on), on, return launch(s, n, PLAIN))

// A host function is never called, and takes no time.
TWINS(cuLaunchHostFunc, _ptsz, (CUstream on, CUhostFn f, void *data), on, NEED(f && data == HOST_DATA); return launch(s, 0, PLAIN))
TWINS(cuStreamAddCallback, _ptsz, (CUstream on, CUstreamCallback f, void *data, unsigned flags), on,
      NEED(f && data == HOST_DATA && flags == CALL_FLAGS); return launch(s, 0, PLAIN))

// Events

// The next event gets the handle of the last one that was destroyed.
static CUevent destroyed_event;
CUresult cuEventDestroy_v2(CUevent event) { READ; return destroyed_event = event, 0; }

CUresult cuEventCreate(CUevent *event, unsigned flags) {
	ENTER;
	NEED_CONTEXT;
	*event = destroyed_event ? destroyed_event : malloc(sizeof **event);
	return destroyed_event = NULL, **event = (struct CUevent_st){CURRENT}, 0;
}

static CUresult record(CUevent event, CUstream s) { NEED(event); return event->context != s->context ? 400 : (event->ends_at = s->ends_at, 0); }

// Go's loader and managers use these.
ON_STREAM(cuStreamGetCtx, (CUstream on, CUcontext *context), on, CU_STREAM_LEGACY, return *context = s->context, 0)
ON_STREAM(cuStreamGetFlags, (CUstream on, unsigned *flags), on, CU_STREAM_LEGACY, return *flags = 1, 0)
CUresult cuStreamIsCapturing(CUstream stream, unsigned *status) { ENTER; return *status = (uintptr_t)stream > 2 && stream->capturing, 0; }
TWINS(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream on), on, NEED(address); return 0)
TWINS(cuStreamBeginCapture_v2, _ptsz, (CUstream on, CUstreamCaptureMode mode), on, return s->capturing = true, 0)
TWINS(cuStreamBeginCaptureToGraph, _ptsz, (CUstream on, CUgraph g, const CUgraphNode *d, const CUgraphEdgeData *e, size_t n, CUstreamCaptureMode mode), on,
      return s->capturing = true, 0)
CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode) { ENTER; return *mode = 0, 0; }
CUresult cuEventElapsedTime(float *time, CUevent from, CUevent to) { return 400; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { return 801; }

TWINS(cuEventRecord, _ptsz, (CUevent event, CUstream on), on, return record(event, s))
TWINS(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream on, unsigned flags), on, return record(event, s))
CUresult cuEventSynchronize(CUevent event) { ENTER; NEED(event); return wait_until(event->ends_at, event->context->flags); }
CUresult cuEventQuery(CUevent event) { ENTER; return query(event->ends_at); }

// Copies

static bool is_pageable(CUdeviceptr address) { return address != DEVICE_MEMORY && address != PINNED_MEMORY; }

static CUresult copy(CUstream s, bool async, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
	mock.copied_to = to, mock.copied_from = from, mock.copied_bytes = bytes;
	bool waits = async ? is_pageable(to) : to != DEVICE_MEMORY || from != DEVICE_MEMORY;
	for (; waits && bytes > COPY_PART; bytes -= COPY_PART) {
		launch(s, PART_TIME, PLAIN);
		wait_until(s->ends_at, s->context->flags);
		work_on_the_host(HOST_TIME);
	}
	launch(s, SMALL_COPY_TIME, PLAIN);
	return waits ? wait_until(s->ends_at, s->context->flags) : 0;
}

#define DESCRIBED(async) return copy(s, async, d->to, d->from, d->bytes)

TWINS(cuMemcpy, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t n), NULL, return copy(s, false, to, from, n))
TWINS(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t n), NULL, return copy(s, false, to, (uintptr_t)from, n))
TWINS(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t n), NULL, return copy(s, false, (uintptr_t)to, from, n))
TWINS(cuMemcpy2D_v2, _ptds, (const CUDA_MEMCPY2D *d), NULL, DESCRIBED(false))
TWINS(cuMemcpy2DUnaligned_v2, _ptds, (const CUDA_MEMCPY2D *d), NULL, DESCRIBED(false))
TWINS(cuMemcpy3D_v2, _ptds, (const CUDA_MEMCPY3D *d), NULL, DESCRIBED(false))
TWINS(cuMemcpyAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream on), on, return copy(s, true, to, from, n))
TWINS(cuMemcpyHtoDAsync_v2, _ptsz, (CUdeviceptr to, const void *from, size_t n, CUstream on), on, return copy(s, true, to, (uintptr_t)from, n))
TWINS(cuMemcpyDtoHAsync_v2, _ptsz, (void *to, CUdeviceptr from, size_t n, CUstream on), on, return copy(s, true, (uintptr_t)to, from, n))
TWINS(cuMemcpyDtoDAsync_v2, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream on), on, return copy(s, true, to, from, n))
TWINS(cuMemcpy2DAsync_v2, _ptsz, (const CUDA_MEMCPY2D *d, CUstream on), on, DESCRIBED(true))
TWINS(cuMemcpy3DAsync_v2, _ptsz, (const CUDA_MEMCPY3D *d, CUstream on), on, DESCRIBED(true))

#define PEERS CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t n
#define PEER_COPY(async) NEED(to_context == TO_CONTEXT && from_context == FROM_CONTEXT); return copy(s, async, to, from, n)

TWINS(cuMemcpyPeer, _ptds, (PEERS), NULL, PEER_COPY(false))
TWINS(cuMemcpyPeerAsync, _ptsz, (PEERS, CUstream on), on, PEER_COPY(true))
TWINS(cuMemcpy3DPeer, _ptds, (const CUDA_MEMCPY3D_PEER *d), NULL, DESCRIBED(false))
TWINS(cuMemcpy3DPeerAsync, _ptsz, (const CUDA_MEMCPY3D_PEER *d, CUstream on), on, DESCRIBED(true))

// The calls that old drivers lack

#ifndef OLD
#define COPIES CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count
#define COPY_EACH \
	NEED(sizes && attributes == COPY_ATTRIBUTES && starts == ATTRIBUTE_STARTS && attribute_count == ATTRIBUTE_COUNT); \
	for (size_t i = 0; i < count; i++) copy(s, true, to[i], from[i], sizes[i]), work_on_the_host(HOST_TIME); \
	return 0
#define COPY_EACH_DESCRIBED(count) \
	NEED(flags == CALL_FLAGS); \
	for (size_t i = 0; i < (count); i++) copy(s, true, d[i].to, d[i].from, d[i].bytes); \
	return 0

TWINS(cuMemcpyBatchAsync, _ptsz, (COPIES, size_t *failed, CUstream on), on, NEED(failed == FAILED_COPY); COPY_EACH)
TWINS(cuMemcpyBatchAsync_v2, _ptsz, (COPIES, CUstream on), on, COPY_EACH)
TWINS(cuMemcpy3DBatchAsync, _ptsz, (size_t count, CUDA_MEMCPY3D_BATCH_OP *d, size_t *failed, unsigned long long flags, CUstream on), on,
      NEED(failed == FAILED_COPY); COPY_EACH_DESCRIBED(count))
TWINS(cuMemcpy3DBatchAsync_v2, _ptsz, (size_t count, CUDA_MEMCPY3D_BATCH_OP *d, unsigned long long flags, CUstream on), on, COPY_EACH_DESCRIBED(count))
TWINS(cuMemcpyWithAttributesAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t n, CUmemcpyAttributes *attributes, CUstream on), on,
      NEED(attributes == COPY_ATTRIBUTES); return copy(s, true, to, from, n))
TWINS(cuMemcpy3DWithAttributesAsync, _ptsz, (CUDA_MEMCPY3D_BATCH_OP *d, unsigned long long flags, CUstream on), on, COPY_EACH_DESCRIBED(1))
TWINS(cuLaunchHostFunc_v2, _ptsz, (CUstream on, CUhostFn f, void *data, unsigned mode), on,
      NEED(f && data == HOST_DATA && mode == CALL_FLAGS); return launch(s, 0, PLAIN))

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { READ; NEED_DEVICE; return memset(uuid, 0xa0 + first_visible + device, sizeof *uuid), 0; }
CUresult cuCtxCreate_v4(CUcontext *c, CUctxCreateParams *p, unsigned flags, CUdevice device) { ENTER; return create(c, flags, device); }
CUresult cuCtxGetId(CUcontext c, unsigned long long *id) { READ; return c->active ? *id = (uintptr_t)c, 0 : DESTROYED; }
CUresult cuCtxSynchronize_v2(CUcontext c) { ENTER; return c = c ? c : CURRENT, wait_until(c->ends_at, c->flags); }

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) { ENTER; return set_primary_flags(device, flags); }

CUresult cuCtxSetFlags(unsigned flags) {
	ENTER;
	NEED_CONTEXT;
	return valid(flags) ? mock.flag_writes++, CURRENT->flags = flags, 0 : INVALID_VALUE;
}

// The next green context gets the handle of the last one that was destroyed.
static CUcontext destroyed_green;
CUresult cuGreenCtxDestroy(CUgreenCtx green) { ENTER; return destroyed_green = (CUcontext)green, 0; }

// A green context is a context of its own here, with the flags of the primary one, which it starts.
CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc resources, CUdevice device, unsigned flags) {
	ENTER;
	CUcontext context = activate(destroyed_green ? destroyed_green : calloc(1, sizeof *context), device);
	destroyed_green = NULL;
	return context->flags = activate(&primary[device], device)->flags, *green = (CUgreenCtx)context, 0;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green) { ENTER; return *context = (CUcontext)green, 0; }

CUresult cuStreamSynchronize_v9(CUstream stream, int more) { return more; }

// Unlike the real resolver, this one takes exact names.
CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
	NEED(function);
	if (version == UNKNOWN_VERSION) return *function = (void *)cuStreamSynchronize_v9, 0;
	return (*function = own_function(name)) ? 0 : 500;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, CUdriverProcAddressQueryResult *status) {
	return *status = 0, cuGetProcAddress(name, function, version, flags);
}
#endif
