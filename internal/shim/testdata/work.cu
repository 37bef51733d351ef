// A program that queues peer copies, batches of copies and host functions. It prints their results to
// standard output, and to standard error whether its waits slept. One GPU is its own peer here.
#include <cuda.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

#define OK(call) \
	do { \
		if (int result = (call)) printf("line %d: error %d\n", __LINE__, result), exit(1); \
	} while (0)

enum { BYTES = 1 << 20 };
static CUcontext context;
static CUstream stream;
static CUdeviceptr source, target;

// show prints a checksum of the target, and clears that for the next copy.
static void show(const char *name) {
	std::vector<unsigned char> bytes(BYTES);
	OK(cuCtxSynchronize());
	OK(cuMemcpyDtoH(bytes.data(), target, BYTES));
	unsigned sum = 0;
	for (unsigned char byte : bytes) sum = 31 * sum + byte;
	printf("%s: %s, %08x\n", name, sum ? "copied" : "nothing copied", sum);
	OK(cuMemsetD8(target, 0, BYTES));
	OK(cuCtxSynchronize());
}

static void peer_copies() {
	OK(cuMemcpyPeer(target, context, source + 1, context, 1000));
	show("peer");
	OK(cuMemcpyPeerAsync(target + 2, context, source, context, 2000, stream));
	show("peer async");

	CUDA_MEMCPY3D_PEER volume = {};
	volume.srcMemoryType = volume.dstMemoryType = CU_MEMORYTYPE_DEVICE;
	volume.srcContext = volume.dstContext = context;
	volume.srcDevice = source, volume.dstDevice = target;
	volume.srcPitch = volume.dstPitch = 512, volume.srcHeight = volume.dstHeight = 16;
	volume.WidthInBytes = 100, volume.Height = 8, volume.Depth = 4;
	OK(cuMemcpy3DPeer(&volume));
	show("peer 3D");
	OK(cuMemcpy3DPeerAsync(&volume, stream));
	show("peer 3D async");
}

// Before CUDA 13, a batch also has a place for the index of the copy that failed.
#if CUDA_VERSION >= 13000
#define FAILED_INDEX
#else
static size_t failed_index;
#define FAILED_INDEX &failed_index,
#endif

static void batches() {
#if CUDA_VERSION >= 12080
	CUdeviceptr to[] = {target, target + 4096}, from[] = {source + 8192, source};
	size_t sizes[] = {100, 3000}, start = 0;
	CUmemcpyAttributes attributes = {};
	attributes.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
	OK(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, FAILED_INDEX stream));
	show("batch");

	CUDA_MEMCPY3D_BATCH_OP volume = {};
	volume.src.type = volume.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
	volume.src.op.ptr.ptr = source, volume.dst.op.ptr.ptr = target;
	volume.extent = {100, 8, 4};
	volume.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
	OK(cuMemcpy3DBatchAsync(1, &volume, FAILED_INDEX 0, stream));
	show("batch 3D");
#endif
}

static double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

static void take_a_while(void *calls) { usleep(20000), ++*(int *)calls; }

template <class Queue> static void host_work(const char *name, Queue queue) {
	int calls = 0;
	double began = now(), cpu = clock();
	for (int i = 0; i < 20; i++) {
		OK(queue(&calls));
		OK(cuStreamSynchronize(stream));
	}
	double cores = (clock() - cpu) / CLOCKS_PER_SEC / (now() - began);
	printf("%s: %d calls\n", name, calls);
	fprintf(stderr, "%s %s, at %.0f%% of a core\n", name, cores < 0.5 ? "slept" : "spun", 100 * cores);
}

int main() {
	OK(cuInit(0));
	OK(cuDevicePrimaryCtxRetain(&context, 0));
	OK(cuCtxSetCurrent(context));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuMemAlloc(&source, BYTES));
	OK(cuMemAlloc(&target, BYTES));
	std::vector<unsigned char> bytes(BYTES);
	for (size_t i = 0; i < bytes.size(); i++) bytes[i] = i % 251;
	OK(cuMemcpyHtoD(source, bytes.data(), BYTES));
	OK(cuMemsetD8(target, 0, BYTES));
	OK(cuCtxSynchronize());

	peer_copies();
	batches();
	host_work("host function", [](int *calls) { return cuLaunchHostFunc(stream, take_a_while, calls); });
	host_work("callback", [](int *calls) { return cuStreamAddCallback(stream, [](CUstream, CUresult, void *data) { take_a_while(data); }, calls, 0); });
}
