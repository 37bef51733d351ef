// The calls that do nothing but wait, and those that ask without waiting.
#include "counters.h"
#include "pause.h"

static struct call wait_for(enum wait_kind kind, struct source source) { return (struct call){.type = WAIT_CALL, kind, source}; }

WRAP_PTSZ(cuStreamSynchronize, (CUstream stream), { return ANNOUNCED(wait_for(WAIT_STREAM, stream_source(EXPLICIT(stream))), original(stream)); })

CUresult cuCtxSynchronize(void) { return ANNOUNCED(wait_for(WAIT_CONTEXT, context_source(NULL)), real.cuCtxSynchronize()); }

CUresult cuCtxSynchronize_v2(CUcontext context) { return ANNOUNCED(wait_for(WAIT_CONTEXT, context_source(context)), real.cuCtxSynchronize_v2(context)); }

CUresult cuEventSynchronize(CUevent event) { return ANNOUNCED(wait_for(WAIT_EVENT, event_source(event)), real.cuEventSynchronize(event)); }

// Queries are only counted. A loop around one burns a core that no mode can save.
static CUresult queried(CUresult result) {
	if (result == CUDA_ERROR_NOT_READY) COUNT(queries, 1);
	return result;
}

WRAP_PTSZ(cuStreamQuery, (CUstream stream), { return queried(original(stream)); })

CUresult cuEventQuery(CUevent event) { return queried(real.cuEventQuery(event)); }
