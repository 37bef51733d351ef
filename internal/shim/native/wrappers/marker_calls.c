// The calls after which a Go manager's waits must always record a marker: they begin a graph capture, or use a memory pool.
#include "waiting/short_way.h"

WRAP_PTSZ(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), {
	close_short_way();
	return original(stream, mode);
})

WRAP_PTSZ(cuStreamBeginCaptureToGraph,
          (CUstream stream, CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode), {
	close_short_way();
	return original(stream, graph, nodes, edges, count, mode);
})

WRAP_PTSZ(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), {
	close_short_way();
	return original(address, stream);
})
