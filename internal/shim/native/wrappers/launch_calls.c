// The calls that queue work and never wait for it. Each notes what it queues.
#include "waiting/calls.h"

// LAUNCH is the body of a wrapper. Work is told from other work by its function and its size.
#define LAUNCH(stream, function, size, driver_call) \
	struct thread *thread = this_thread(); \
	if (thread) launch_begin(thread, EXPLICIT(stream), (uintptr_t)(function), size); \
	CUresult result = driver_call; \
	if (thread) launch_end(thread); \
	return result;

static uint64_t grid(unsigned x, unsigned y, unsigned z) { return mix((uint64_t)y << 32 | x, z); }

#define SHAPE unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth, unsigned shared

WRAP_PTSZ(cuLaunchKernel, (CUfunction function, SHAPE, CUstream stream, void **arguments, void **extra), {
	LAUNCH(stream, function, grid(x, y, z), original(function, x, y, z, width, height, depth, shared, stream, arguments, extra))
})

WRAP_PTSZ(cuLaunchCooperativeKernel, (CUfunction function, SHAPE, CUstream stream, void **arguments), {
	LAUNCH(stream, function, grid(x, y, z), original(function, x, y, z, width, height, depth, shared, stream, arguments))
})

WRAP_PTSZ(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra), {
	if (!config) return original(config, function, arguments, extra);
	LAUNCH(config->hStream, function, grid(config->gridDimX, config->gridDimY, config->gridDimZ), original(config, function, arguments, extra))
})

WRAP_PTSZ(cuGraphLaunch, (CUgraphExec graph, CUstream stream), { LAUNCH(stream, graph, 0, original(graph, stream)) })

WRAP_PTSZ(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data), { LAUNCH(stream, function, 0, original(stream, function, data)) })

WRAP_PTSZ(cuLaunchHostFunc_v2, (CUstream stream, CUhostFn function, void *data, unsigned sync_mode), {
	LAUNCH(stream, function, 0, original(stream, function, data, sync_mode))
})

WRAP_PTSZ(cuStreamAddCallback, (CUstream stream, CUstreamCallback function, void *data, unsigned flags), {
	LAUNCH(stream, function, 0, original(stream, function, data, flags))
})

WRAP_PTSZ(cuMemsetD8Async, (CUdeviceptr target, unsigned char value, size_t count, CUstream stream), {
	LAUNCH(stream, 0, count, original(target, value, count, stream))
})

WRAP_PTSZ(cuMemsetD32Async, (CUdeviceptr target, unsigned value, size_t count, CUstream stream), {
	LAUNCH(stream, 0, count * sizeof value, original(target, value, count, stream))
})

WRAP_PTSZ(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
	LAUNCH(stream, 0, bytes, original(to, from, bytes, stream))
})

// recorded follows the driver's call, and returns its result.
static CUresult recorded(struct thread *t, CUevent event, CUstream stream, CUresult result) {
	if (t && result == CUDA_SUCCESS) note_record(event, stream_key(stream, t->context), t->context);
	return result;
}

WRAP_PTSZ(cuEventRecord, (CUevent event, CUstream stream), { LAUNCH(stream, 0, 0, recorded(thread, event, EXPLICIT(stream), original(event, stream))) })

WRAP_PTSZ(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags), {
	LAUNCH(stream, 0, 0, recorded(thread, event, EXPLICIT(stream), original(event, stream, flags)))
})
