// The calls that queue work and never wait for it. Each notes what it queues.
#include "pause.h"

// launch notes work that is told from other work by its function and its size.
static struct call launch(CUstream stream, uint64_t function, uint64_t size, uint64_t blocks) {
	struct source source = stream_source(stream);
	note_launch(source, mix(function, size), blocks);
	return (struct call){LAUNCH_CALL, WAIT_FULL_QUEUE, source, .function = function};
}

static struct call kernel(CUstream stream, CUfunction function, unsigned x, unsigned y, unsigned z) {
	return launch(stream, (uintptr_t)function, mix((uint64_t)y << 32 | x, z), (uint64_t)x * y * z);
}

static struct call record(CUevent event, CUstream stream) {
	struct source source = stream_source(stream);
	note_record(event, source);
	return (struct call){LAUNCH_CALL, WAIT_FULL_QUEUE, source, .function = 0};
}

#define SHAPE unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth, unsigned shared

WRAP_PTSZ(cuLaunchKernel, (CUfunction function, SHAPE, CUstream stream, void **arguments, void **extra), {
	return ANNOUNCED(kernel(EXPLICIT(stream), function, x, y, z), original(function, x, y, z, width, height, depth, shared, stream, arguments, extra));
})

WRAP_PTSZ(cuLaunchCooperativeKernel, (CUfunction function, SHAPE, CUstream stream, void **arguments), {
	return ANNOUNCED(kernel(EXPLICIT(stream), function, x, y, z), original(function, x, y, z, width, height, depth, shared, stream, arguments));
})

WRAP_PTSZ(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra), {
	if (!config) return original(config, function, arguments, extra);
	return ANNOUNCED(kernel(EXPLICIT(config->hStream), function, config->gridDimX, config->gridDimY, config->gridDimZ),
	                 original(config, function, arguments, extra));
})

WRAP_PTSZ(cuGraphLaunch, (CUgraphExec graph, CUstream stream), {
	return ANNOUNCED(launch(EXPLICIT(stream), (uintptr_t)graph, 0, 0), original(graph, stream));
})

WRAP_PTSZ(cuMemsetD8Async, (CUdeviceptr target, unsigned char value, size_t count, CUstream stream), {
	return ANNOUNCED(launch(EXPLICIT(stream), 0, count, 0), original(target, value, count, stream));
})

WRAP_PTSZ(cuMemsetD32Async, (CUdeviceptr target, unsigned value, size_t count, CUstream stream), {
	return ANNOUNCED(launch(EXPLICIT(stream), 0, count * sizeof value, 0), original(target, value, count, stream));
})

WRAP_PTSZ(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
	return ANNOUNCED(launch(EXPLICIT(stream), 0, bytes, 0), original(to, from, bytes, stream));
})

WRAP_PTSZ(cuEventRecord, (CUevent event, CUstream stream), { return ANNOUNCED(record(event, EXPLICIT(stream)), original(event, stream)); })

WRAP_PTSZ(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags), {
	return ANNOUNCED(record(event, EXPLICIT(stream)), original(event, stream, flags));
})
