#include "waiting/short_way.h"

#include "counters/requests.h"
#include "waiting/go_waits.h"

static _Atomic bool closed;

void close_short_way(void) {
	if (!closed) closed = true; // most calls then only read the cache line
}

// The driver holds up a query while a launch waits for room in its stream's queue, or for the null stream in any. Only the pause tells of that.
static bool is_open(void) { return !closed && real.redirected && !full_queue_is_recent(); }

struct attempt {
	CUstream stream, unused;
	nanoseconds poll_until;
	bool was_busy; // at the first query
};

// query asks is_open each time, since the first capture may be beginning.
static CUresult query(CUstream stream) { return is_open() ? real.cuStreamQuery(stream) : CUDA_ERROR_NOT_SUPPORTED; }

// The rest return the answer of the last query, or an error.

static CUresult poll_stream(struct attempt *attempt) {
	CUresult result = query(attempt->stream);
	if (result != CUDA_ERROR_NOT_READY || requested_mode(MODE_KEEP) == MODE_BLOCK) return result;
	attempt->was_busy = true;
	while (result == CUDA_ERROR_NOT_READY && clock_now() < attempt->poll_until) result = query(attempt->stream);
	return result;
}

// In any capture mode but relaxed, a query would invalidate the captures of other streams. The wait for the
// unused stream flushes printf. One for the stream itself might meet new work, and could not be called off.
// That flush is most of what a short wait costs beyond the driver's own: driver 580 takes over a microsecond
// in each call that finds work finished. Only knowing of every kernel would allow it to be left out.
static CUresult finish_in_context(struct attempt *attempt) {
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	if (real.cuStreamIsCapturing(attempt->stream, &status) != CUDA_SUCCESS) return CUDA_ERROR_NOT_SUPPORTED;
	if (status != CU_STREAM_CAPTURE_STATUS_NONE) return CUDA_ERROR_NOT_SUPPORTED;
	if (real.cuThreadExchangeStreamCaptureMode(&mode) != CUDA_SUCCESS) return CUDA_ERROR_NOT_SUPPORTED;
	CUresult result = poll_stream(attempt);
	if (result == CUDA_SUCCESS) result = real.cuStreamSynchronize(attempt->unused);
	real.cuThreadExchangeStreamCaptureMode(&mode);
	return result;
}

// Only the null stream needs its context to be current. If another is, Go knows what to do.
static CUresult finish(struct attempt *attempt, CUcontext context) {
	if (attempt->stream != CU_STREAM_LEGACY) return finish_in_context(attempt);
	CUcontext current = NULL;
	if (real.cuCtxGetCurrent(&current) != CUDA_SUCCESS) return CUDA_ERROR_NOT_SUPPORTED;
	if (current == context) return finish_in_context(attempt);
	if (current || real.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS) return CUDA_ERROR_NOT_SUPPORTED;
	CUresult result = finish_in_context(attempt);
	real.cuCtxPopCurrent_v2(&current);
	return result;
}

enum short_way cudactx_finish_soon(CUcontext context, unsigned long long id, CUstream stream, CUstream unused, nanoseconds poll_time,
                                   nanoseconds *took) {
	*took = 0;
	if (stream == CU_STREAM_PER_THREAD || !is_open()) return NOT_TAKEN;
	unsigned long long present_id = 0; // after a reset the streams are gone, and using one can crash
	if (real.cuCtxGetId(context, &present_id) != CUDA_SUCCESS || present_id != id) return NOT_TAKEN;
	nanoseconds began = clock_now();
	struct attempt attempt = {.stream = stream ? stream : CU_STREAM_LEGACY, .unused = unused, .poll_until = began + poll_time};
	CUresult result = finish(&attempt, context);
	*took = clock_now() - began;
	if (result != CUDA_SUCCESS) return result == CUDA_ERROR_NOT_READY ? STILL_BUSY : NOT_TAKEN;

	go_waits_share_slot();
	take_work(stream_source(attempt.stream, context_find(context)), 0); // it is no part of the next work
	COUNT(SHARED_SLOT, waits[WAIT_STREAM], 1);
	COUNT(SHARED_SLOT, polling[WAIT_STREAM], *took);
	return attempt.was_busy ? FINISHED_SOON : WAS_IDLE;
}
