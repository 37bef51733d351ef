// Every driver call that the shim knows, by its exact exported name. Each list
// applies X to a name and its parameters.
#pragma once

// Calls that the shim makes but does not wrap. They never block, and only read, but for the thread's
// capture mode, which is changed and put back in a Go manager's own wait.
#define READ_CALLS(X) \
	X(cuCtxGetCurrent, (CUcontext *)) \
	X(cuCtxGetDevice, (CUdevice *)) \
	X(cuCtxGetId, (CUcontext, unsigned long long *)) \
	X(cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *)) \
	X(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)) \
	X(cuDeviceGetCount, (int *)) \
	X(cuDeviceGetName, (char *, int, CUdevice)) \
	X(cuDeviceGetUuid, (CUuuid *, CUdevice)) \
	X(cuDeviceGetUuid_v2, (CUuuid *, CUdevice))

// A call and its twin, in which the null stream is the per-thread stream.
#define PTSZ(X, name, parameters) X(name, parameters) X(name##_ptsz, parameters)
#define PTDS(X, name, parameters) X(name, parameters) X(name##_ptds, parameters)

#define GRID_AND_BLOCK unsigned, unsigned, unsigned, unsigned, unsigned, unsigned
#define BATCH_OF_COPIES CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t

// Calls that it wraps. cuInit and cuDriverGetVersion must stay out: programs find the driver's file by their addresses.
#define WRAPPED_CALLS(X) \
	X(cuGetProcAddress, (const char *, void **, int, uint64_t)) \
	X(cuGetProcAddress_v2, (const char *, void **, int, uint64_t, CUdriverProcAddressQueryResult *)) \
	X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
	X(cuDevicePrimaryCtxGetState, (CUdevice, unsigned *, int *)) \
	X(cuDevicePrimaryCtxSetFlags, (CUdevice, unsigned)) \
	X(cuDevicePrimaryCtxSetFlags_v2, (CUdevice, unsigned)) \
	X(cuCtxCreate_v2, (CUcontext *, unsigned, CUdevice)) \
	X(cuCtxCreate_v3, (CUcontext *, CUexecAffinityParam *, int, unsigned, CUdevice)) \
	X(cuCtxCreate_v4, (CUcontext *, CUctxCreateParams *, unsigned, CUdevice)) \
	X(cuGreenCtxCreate, (CUgreenCtx *, CUdevResourceDesc, CUdevice, unsigned)) \
	X(cuCtxDestroy_v2, (CUcontext)) \
	X(cuCtxGetFlags, (unsigned *)) \
	X(cuCtxSetFlags, (unsigned)) \
	X(cuCtxSetCurrent, (CUcontext)) \
	X(cuCtxPushCurrent_v2, (CUcontext)) \
	X(cuCtxPopCurrent_v2, (CUcontext *)) \
	X(cuStreamCreate, (CUstream *, unsigned)) \
	X(cuStreamCreateWithPriority, (CUstream *, unsigned, int)) \
	X(cuStreamDestroy_v2, (CUstream)) \
	X(cuEventDestroy_v2, (CUevent)) \
	X(cuCtxSynchronize, (void)) \
	X(cuCtxSynchronize_v2, (CUcontext)) \
	X(cuEventSynchronize, (CUevent)) \
	X(cuEventQuery, (CUevent)) \
	PTSZ(X, cuStreamSynchronize, (CUstream)) \
	PTSZ(X, cuStreamQuery, (CUstream)) \
	PTSZ(X, cuMemFreeAsync, (CUdeviceptr, CUstream)) \
	PTSZ(X, cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode)) \
	PTSZ(X, cuStreamBeginCaptureToGraph, (CUstream, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t, CUstreamCaptureMode)) \
	PTSZ(X, cuEventRecord, (CUevent, CUstream)) \
	PTSZ(X, cuEventRecordWithFlags, (CUevent, CUstream, unsigned)) \
	PTSZ(X, cuLaunchKernel, (CUfunction, GRID_AND_BLOCK, unsigned, CUstream, void **, void **)) \
	PTSZ(X, cuLaunchCooperativeKernel, (CUfunction, GRID_AND_BLOCK, unsigned, CUstream, void **)) \
	PTSZ(X, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **)) \
	PTSZ(X, cuGraphLaunch, (CUgraphExec, CUstream)) \
	PTSZ(X, cuLaunchHostFunc, (CUstream, CUhostFn, void *)) \
	PTSZ(X, cuLaunchHostFunc_v2, (CUstream, CUhostFn, void *, unsigned)) \
	PTSZ(X, cuStreamAddCallback, (CUstream, CUstreamCallback, void *, unsigned)) \
	PTDS(X, cuMemcpyPeer, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t)) \
	PTDS(X, cuMemcpy3DPeer, (const CUDA_MEMCPY3D_PEER *)) \
	PTSZ(X, cuMemcpyPeerAsync, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)) \
	PTSZ(X, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *, CUstream)) \
	PTSZ(X, cuMemcpyBatchAsync, (BATCH_OF_COPIES, size_t *, CUstream)) \
	PTSZ(X, cuMemcpyBatchAsync_v2, (BATCH_OF_COPIES, CUstream)) \
	PTSZ(X, cuMemcpy3DBatchAsync, (size_t, CUDA_MEMCPY3D_BATCH_OP *, size_t *, unsigned long long, CUstream)) \
	PTSZ(X, cuMemcpy3DBatchAsync_v2, (size_t, CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream)) \
	PTSZ(X, cuMemcpyWithAttributesAsync, (CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream)) \
	PTSZ(X, cuMemcpy3DWithAttributesAsync, (CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream)) \
	PTSZ(X, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream)) \
	PTSZ(X, cuMemsetD32Async, (CUdeviceptr, unsigned, size_t, CUstream)) \
	PTDS(X, cuMemcpy, (CUdeviceptr, CUdeviceptr, size_t)) \
	PTDS(X, cuMemcpyHtoD_v2, (CUdeviceptr, const void *, size_t)) \
	PTDS(X, cuMemcpyDtoH_v2, (void *, CUdeviceptr, size_t)) \
	PTDS(X, cuMemcpy2D_v2, (const CUDA_MEMCPY2D *)) \
	PTDS(X, cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *)) \
	PTDS(X, cuMemcpy3D_v2, (const CUDA_MEMCPY3D *)) \
	PTSZ(X, cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
	PTSZ(X, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
	PTSZ(X, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
	PTSZ(X, cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
	PTSZ(X, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *, CUstream)) \
	PTSZ(X, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *, CUstream))

#define ALL_CALLS(X) READ_CALLS(X) WRAPPED_CALLS(X)
