// Scenarios of the work that is no kernel and no plain copy: peer copies, batches of copies, and
// host functions. They start in mode adaptive.
#include <string.h>

#include "program.h"

static CUstream stream;

// There are two kinds of each call. They differ in a size, a number of copies or a function.
static size_t kind;

static CUdeviceptr to[] = {DEVICE_MEMORY, DEVICE_MEMORY}, from[] = {PINNED_MEMORY, PINNED_MEMORY};
static CUDA_MEMCPY3D_PEER peer_volume = {DEVICE_MEMORY, DEVICE_MEMORY, 8};
static CUDA_MEMCPY3D_BATCH_OP volumes[] = {{DEVICE_MEMORY, PINNED_MEMORY, 8}, {DEVICE_MEMORY, PINNED_MEMORY, 8}};

// step_is_predicted launches a kernel, and says whether the wait for it ended on time and had slept
// until near then. The launch looks the same whatever the length, so only what came before it tells.
static bool step_is_predicted(CUstream on, int64_t length) {
	int looks = seen->looks;
	clock_state.now += 10 * US; // by when the earlier work has finished
	int64_t ends_at = clock_state.now + length;
	OK(cu.cuLaunchKernel((CUfunction)PLAIN, 1, 1, 1, 2, 3, 4, 5, on, (void *[]){&length}, NULL));
	OK(cu.cuStreamSynchronize(on));
	return clock_state.now - ends_at < 10 * US && seen->looks - looks < 300;
}

enum { LEARNT = 150, ROUNDS = 200 };

// NOTED checks that a call reaches the driver at once and alone, and that it is work on a stream: the
// steps that have it are told from those that lack it. With two kinds, those are told apart too.
#define NOTED(on, kinds, name, ...) \
	for (int round = 0; round < ROUNDS; round++) { \
		kind = rand() % ((kinds) + 1); \
		int actions = seen->actions; \
		int64_t called_at = clock_state.now; \
		if (kind) OK(cu.name(__VA_ARGS__)); \
		if (kind) { \
			WANT_EQ(seen->actions, actions + 1); \
			WANT_TEXT(seen->action, #name); \
			WANT_EQ(seen->action_time, called_at); \
		} \
		WANT(step_is_predicted(on, (kind + 1) * 700 * US) || round < LEARNT); \
	}

// NOTED_ON_STREAMS does so for a call and its per-thread twin. In the arguments, on is the stream.
#define NOTED_ON_STREAMS(kinds, name, ...) \
	do { \
		CUstream on = stream; \
		NOTED(stream, kinds, name, __VA_ARGS__) \
		on = NULL; \
		NOTED(CU_STREAM_PER_THREAD, kinds, name##_ptsz, __VA_ARGS__) \
	} while (0)

static void set_up(void) {
	start(0);
	stream = new_stream();
}

SCENARIO(peer_copies) {
	set_up();
	NOTED(NULL, 2, cuMemcpyPeer, DEVICE_MEMORY, TO_CONTEXT, DEVICE_MEMORY, FROM_CONTEXT, kind)
	NOTED(CU_STREAM_PER_THREAD, 2, cuMemcpyPeer_ptds, DEVICE_MEMORY, TO_CONTEXT, DEVICE_MEMORY, FROM_CONTEXT, kind)
	NOTED(NULL, 1, cuMemcpy3DPeer, &peer_volume)
	NOTED(CU_STREAM_PER_THREAD, 1, cuMemcpy3DPeer_ptds, &peer_volume)
	NOTED_ON_STREAMS(1, cuMemcpy3DPeerAsync, &peer_volume, on);
	NOTED_ON_STREAMS(2, cuMemcpyPeerAsync, DEVICE_MEMORY, TO_CONTEXT, PINNED_MEMORY, FROM_CONTEXT, kind, on);
	WANT_EQ(seen->copied_to, DEVICE_MEMORY);
	WANT_EQ(seen->copied_from, PINNED_MEMORY);
	OK(cu.cuMemcpyPeer(DEVICE_MEMORY, TO_CONTEXT, PINNED_MEMORY, FROM_CONTEXT, 8));
	WANT_EQ(seen->copied_to, DEVICE_MEMORY);
	WANT_EQ(seen->copied_from, PINNED_MEMORY);
	WANT_EQ(seen->copied_bytes, 8);
}

#define ATTRIBUTES COPY_ATTRIBUTES, ATTRIBUTE_STARTS, ATTRIBUTE_COUNT

SCENARIO(batches) {
	set_up();
	NOTED_ON_STREAMS(2, cuMemcpyBatchAsync, to, from, (size_t[]){8, kind}, 2, ATTRIBUTES, FAILED_COPY, on);
	NOTED_ON_STREAMS(2, cuMemcpyBatchAsync_v2, to, from, (size_t[]){kind, 8}, 2, ATTRIBUTES, on);
	WANT_EQ(seen->copied_to, DEVICE_MEMORY);
	WANT_EQ(seen->copied_from, PINNED_MEMORY);
	WANT_EQ(seen->copied_bytes, 8);
	NOTED_ON_STREAMS(2, cuMemcpy3DBatchAsync, kind, volumes, FAILED_COPY, CALL_FLAGS, on);
	NOTED_ON_STREAMS(2, cuMemcpy3DBatchAsync_v2, kind, volumes, CALL_FLAGS, on);
	NOTED_ON_STREAMS(1, cuMemcpy3DWithAttributesAsync, volumes, CALL_FLAGS, on);
	NOTED_ON_STREAMS(2, cuMemcpyWithAttributesAsync, PINNED_MEMORY, DEVICE_MEMORY, kind, COPY_ATTRIBUTES, on);
	WANT_EQ(seen->copied_to, PINNED_MEMORY);
	WANT_EQ(seen->copied_from, DEVICE_MEMORY);
	WANT_EQ(cu.cuMemcpyBatchAsync_v2(to, from, NULL, 2, ATTRIBUTES, stream), INVALID_VALUE);
}

// Small copies to pageable memory are many short waits, although together they are long. A sleep
// in one of them would leave the GPU idle.
SCENARIO(batch_of_short_waits) {
	enum { COUNT = 1000 };
	static char pageable[8];
	static CUdeviceptr hosts[COUNT], devices[COUNT];
	static size_t sizes[COUNT];
	for (int i = 0; i < COUNT; i++) hosts[i] = (uintptr_t)pageable, devices[i] = DEVICE_MEMORY, sizes[i] = sizeof pageable;
	set_up();
	for (int i = 0; i < 20; i++) OK(cu.cuMemcpyBatchAsync_v2(hosts, devices, sizes, COUNT, ATTRIBUTES, stream));
	WANT_EQ(clock_state.sleeps, 0);
}

SCENARIO(host_functions) {
	set_up();
	NOTED_ON_STREAMS(2, cuLaunchHostFunc, on, (CUhostFn)(kind << 8), HOST_DATA);
	NOTED_ON_STREAMS(2, cuLaunchHostFunc_v2, on, (CUhostFn)(kind << 8), HOST_DATA, CALL_FLAGS);
	NOTED_ON_STREAMS(2, cuStreamAddCallback, on, (CUstreamCallback)(kind << 8), HOST_DATA, CALL_FLAGS);
}
