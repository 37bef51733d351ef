// The calls that say which device a thread or a stream belongs to. A wait in a call that is
// not wrapped has nothing else to go by.
#include "context.h"
#include "launches.h"

// switched follows a call that may have changed the thread's context, and returns its result.
static CUresult switched(CUresult result) {
	if (result == CUDA_SUCCESS) context_switched();
	return result;
}

CUresult cuCtxSetCurrent(CUcontext context) { return switched(real.cuCtxSetCurrent(context)); }

CUresult cuCtxPushCurrent_v2(CUcontext context) { return switched(real.cuCtxPushCurrent_v2(context)); }

CUresult cuCtxPopCurrent_v2(CUcontext *context) { return switched(real.cuCtxPopCurrent_v2(context)); }

CUresult cuCtxDestroy_v2(CUcontext context) {
	context_forget(context); // first, since another thread may be given the handle as soon as it is free
	return switched(real.cuCtxDestroy_v2(context));
}

// The driver is never asked whose a stream is: some such questions ruin a capture.
static CUresult stream_created(CUresult result, const CUstream *stream) {
	if (result == CUDA_SUCCESS) note_new_stream(*stream);
	return result;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return stream_created(real.cuStreamCreate(stream, flags), stream); }

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
	return stream_created(real.cuStreamCreateWithPriority(stream, flags, priority), stream);
}
