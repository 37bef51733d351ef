// The copies that may involve the host. Whether one waits depends on the kind of memory, so each
// is noted as a launch, and becomes a wait if the driver pauses in it.
#include "waiting/calls.h"

// The driver moves more than this through its own buffers in parts, and waits for each.
// A copy of two or three dimensions is taken to be that large.
enum { MAX_WHOLE_COPY = 1 << 20, UNKNOWN_SIZE = MAX_WHOLE_COPY + 1 };

static struct call copy(struct thread *t, CUstream stream, size_t bytes) {
	struct source source = stream_source(stream, thread_check_context(t));
	count_launch(t, source.key, bytes);
	return (struct call){COPY_CALL, WAIT_COPY, source, .in_parts = bytes > MAX_WHOLE_COPY};
}

// COPY is the body of a wrapper. The arguments after the second are the original's.
#define COPY(stream, bytes, ...) ANNOUNCED(copy(thread, stream, bytes), original(__VA_ARGS__))

WRAP_PTDS(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t bytes), COPY(null_stream, bytes, to, from, bytes))
WRAP_PTDS(cuMemcpyHtoD_v2, (CUdeviceptr to, const void *from, size_t bytes), COPY(null_stream, bytes, to, from, bytes))
WRAP_PTDS(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t bytes), COPY(null_stream, bytes, to, from, bytes))
WRAP_PTDS(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *shape), COPY(null_stream, UNKNOWN_SIZE, shape))
WRAP_PTDS(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *shape), COPY(null_stream, UNKNOWN_SIZE, shape))
WRAP_PTDS(cuMemcpy3D_v2, (const CUDA_MEMCPY3D *shape), COPY(null_stream, UNKNOWN_SIZE, shape))

WRAP_PTSZ(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), COPY(EXPLICIT(stream), bytes, to, from, bytes, stream))
WRAP_PTSZ(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), COPY(EXPLICIT(stream), bytes, to, from, bytes, stream))
WRAP_PTSZ(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t bytes, CUstream stream), COPY(EXPLICIT(stream), bytes, to, from, bytes, stream))
WRAP_PTSZ(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *shape, CUstream stream), COPY(EXPLICIT(stream), UNKNOWN_SIZE, shape, stream))
WRAP_PTSZ(cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *shape, CUstream stream), COPY(EXPLICIT(stream), UNKNOWN_SIZE, shape, stream))

// A copy between two devices goes through the host if they have no peer access.
#define PEERS CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes

WRAP_PTDS(cuMemcpyPeer, (PEERS), COPY(null_stream, bytes, to, to_context, from, from_context, bytes))
WRAP_PTDS(cuMemcpy3DPeer, (const CUDA_MEMCPY3D_PEER *shape), COPY(null_stream, UNKNOWN_SIZE, shape))
WRAP_PTSZ(cuMemcpyPeerAsync, (PEERS, CUstream stream), COPY(EXPLICIT(stream), bytes, to, to_context, from, from_context, bytes, stream))
WRAP_PTSZ(cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *shape, CUstream stream), COPY(EXPLICIT(stream), UNKNOWN_SIZE, shape, stream))

// batch notes many copies as one launch of their total size. The driver may wait for each in turn.
static struct call batch(struct thread *t, CUstream stream, const size_t *sizes, size_t count) {
	size_t bytes = 0;
	for (size_t i = 0; sizes && i < count; i++) bytes += sizes[i];
	struct call call = copy(t, stream, bytes);
	if (count > 1) call.in_parts = true;
	return call;
}

// BATCH is the body of a wrapper whose parameters begin with COPIES. Its arguments are the original's other ones.
#define COPIES CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count
#define BATCH(...) ANNOUNCED(batch(thread, EXPLICIT(stream), sizes, count), original(to, from, sizes, count, attributes, starts, attribute_count, __VA_ARGS__))

WRAP_PTSZ(cuMemcpyBatchAsync, (COPIES, size_t *failed, CUstream stream), BATCH(failed, stream))
WRAP_PTSZ(cuMemcpyBatchAsync_v2, (COPIES, CUstream stream), BATCH(stream))

// Only their number tells one batch of three-dimensional copies from another.
WRAP_PTSZ(cuMemcpy3DBatchAsync, (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed, unsigned long long flags, CUstream stream),
          COPY(EXPLICIT(stream), UNKNOWN_SIZE + count, count, copies, failed, flags, stream))
WRAP_PTSZ(cuMemcpy3DBatchAsync_v2, (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags, CUstream stream),
          COPY(EXPLICIT(stream), UNKNOWN_SIZE + count, count, copies, flags, stream))

// These two are batches of one copy.
WRAP_PTSZ(cuMemcpyWithAttributesAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *attributes, CUstream stream),
          COPY(EXPLICIT(stream), bytes, to, from, bytes, attributes, stream))
WRAP_PTSZ(cuMemcpy3DWithAttributesAsync, (CUDA_MEMCPY3D_BATCH_OP *shape, unsigned long long flags, CUstream stream),
          COPY(EXPLICIT(stream), UNKNOWN_SIZE, shape, flags, stream))
