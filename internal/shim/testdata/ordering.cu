// Correct programs that depend on the driver getting their calls at once, and no others. With no
// argument this lists them. Each prints an outcome that must be the same under the shim, and
// its raw figures to standard error. Whatever waits for the host gives up after two seconds.
#include <cuda.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define OK(call) \
	do { \
		if (int result = (call)) printf("line %d: error %d\n", __LINE__, result), exit(1); \
	} while (0)

static std::map<std::string, std::function<void()>> programs;
#define PROGRAM(name) \
	static void name(); \
	static bool added_##name = programs.emplace(#name, name).second; \
	static void name()

// Signal is in memory that the host and the GPU share.
struct Signal {
	volatile int given, gave_up;
};
static Signal *host_signal;

__device__ long device_time() {
	long time;
	asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
	return time;
}

__global__ void busy(double milliseconds) {
	for (long start = device_time(); device_time() - start < milliseconds * 1e6;) continue;
}

__global__ void await(Signal *signal) {
	for (long start = device_time(); !signal->given && !signal->gave_up;) {
		if (device_time() - start > 2000000000) signal->gave_up = 1;
	}
}

static double now() { return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

static void sleep_ms(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

static void spin_ms(double milliseconds) {
	for (double began = now(); now() - began < milliseconds;) continue;
}

// start loads the kernels at once: loading one later would wait for those that run.
static void start() {
	setenv("CUDA_MODULE_LOADING", "EAGER", 1);
	OK(cudaHostAlloc(&host_signal, sizeof *host_signal, cudaHostAllocMapped));
	host_signal->given = host_signal->gave_up = 0;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
	cudaStream_t stream;
	OK(cudaStreamCreateWithFlags(&stream, flags));
	return stream;
}

// beside runs a function on another thread, after a delay.
static std::thread beside(int delay, std::function<void()> function) {
	return std::thread([=] {
		OK(cudaSetDevice(0));
		sleep_ms(delay);
		function();
	});
}

// then_signal says whether a call returned before the signal that it is followed by had to be given up on.
static void then_signal(const char *what, std::function<int()> call) {
	std::thread watchdog([] {
		for (double began = now(); !host_signal->given; sleep_ms(1)) {
			if (now() - began > 2000) host_signal->gave_up = host_signal->given = 1;
		}
	});
	double began = now();
	OK(call());
	fprintf(stderr, "%s: %.0f ms\n", what, now() - began);
	host_signal->given = 1;
	watchdog.join();
	OK(cudaDeviceSynchronize());
	printf("%s: %s\n", what, host_signal->gave_up ? "deadlock" : "returned");
	host_signal->given = host_signal->gave_up = 0;
}

static void wait_for_value(cudaStream_t stream) { OK(cuStreamWaitValue32(stream, (CUdeviceptr)&host_signal->given, 1, CU_STREAM_WAIT_VALUE_EQ)); }

PROGRAM(later_work_on_the_legacy_stream) {
	start();
	for (cudaStream_t stream : {new_stream(cudaStreamDefault), cudaStreamPerThread}) {
		busy<<<1, 1, 0, stream>>>(5);
		await<<<1, 1, 0, cudaStreamLegacy>>>(host_signal);
		then_signal("the stream", [=] { return cudaStreamSynchronize(stream); });
	}
}

__global__ void give(Signal *signal) { signal->given = 1; }

// A wait for the legacy stream is also one for a blocking stream, which here waits for a kernel that
// another thread then launches on a third. Anything queued on the legacy stream would hold that back.
PROGRAM(blocking_streams_pass_each_other) {
	start();
	cudaStream_t first = new_stream(cudaStreamDefault), second = new_stream(cudaStreamDefault), other = new_stream(), captured = new_stream();
	cudaGraph_t graph;
	auto wait_for_legacy = [=](const char *what) {
		std::thread thread = beside(30, [=] { give<<<1, 1, 0, second>>>(host_signal); });
		then_signal(what, [] { return cudaStreamSynchronize(cudaStreamLegacy); });
		thread.join();
	};
	busy<<<1, 1, 0, other>>>(0);
	wait_for_value(first);
	wait_for_legacy("a wait for a value");

	OK(cudaStreamDestroy(other));
	await<<<1, 1, 0, new_stream(cudaStreamDefault)>>>(host_signal);
	wait_for_legacy("a handle that was used before");

	OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeRelaxed));
	await<<<1, 1, 0, first>>>(host_signal);
	OK(cudaStreamEndCapture(captured, &graph));
	wait_for_legacy("a launch during a capture");
}

static void host_awaits(void *) {
	while (!host_signal->given) sleep_ms(1);
}

PROGRAM(work_queued_during_a_context_wait) {
	start();
	cudaStream_t first = new_stream(), second = new_stream();
	for (bool by_host_function : {true, false}) {
		busy<<<1, 1, 0, first>>>(100);
		std::thread thread = beside(30, [=] {
			if (by_host_function) OK(cudaLaunchHostFunc(second, host_awaits, nullptr));
			if (!by_host_function) wait_for_value(second);
		});
		then_signal(by_host_function ? "a host function" : "a wait for a value", cudaDeviceSynchronize);
		thread.join();
	}
}

PROGRAM(pools_are_trimmed) {
	start();
	cudaStream_t first = new_stream(), second = new_stream();
	cudaMemPool_t pool;
	void *memory;
	uint64_t reserved;
	OK(cudaDeviceGetDefaultMemPool(&pool, 0));
	OK(cudaMallocAsync(&memory, 1 << 30, first));
	busy<<<1, 1, 0, first>>>(100);
	OK(cudaFreeAsync(memory, first));
	std::thread thread = beside(30, [=] { busy<<<1, 1, 0, second>>>(1); });
	OK(cudaDeviceSynchronize());
	OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved));
	thread.join();
	printf("%lu bytes reserved\n", reserved);
}

PROGRAM(event_recorded_again_and_again) {
	start();
	cudaStream_t stream = new_stream(), captured = new_stream();
	cudaEvent_t event;
	cudaGraph_t graph;
	cudaGraphExec_t recording;
	CUcontext context;
	OK(cuCtxGetCurrent(&context));
	OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
	OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeRelaxed));
	OK(cudaEventRecordWithFlags(event, captured, cudaEventRecordExternal));
	OK(cudaStreamEndCapture(captured, &graph));
	OK(cudaGraphInstantiate(&recording, graph));
	for (bool by_graph : {true, false}) {
		std::thread producer = beside(0, [=] {
			for (; !host_signal->given; sleep_ms(2)) {
				busy<<<1, 1, 0, stream>>>(3);
				OK(by_graph ? (int)cudaGraphLaunch(recording, stream) : (int)cuCtxRecordEvent(context, event));
			}
		});
		sleep_ms(20);
		then_signal(by_graph ? "by a graph" : "by the context", [&] {
			int result = cudaEventSynchronize(event);
			host_signal->given = 1;
			return producer.join(), result;
		});
	}
}

// The producer is forked before CUDA starts, and runs for three seconds at most.
PROGRAM(event_recorded_by_another_process) {
	struct Shared {
		cudaIpcEventHandle_t handle;
		std::atomic<bool> made, opened, waited;
	} *shared = (Shared *)mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	auto wait_for_other = [](std::atomic<bool> &done) {
		for (double began = now(); !done; sleep_ms(1)) OK(now() - began > 10000);
	};
	pid_t producer = fork();
	cudaEvent_t event;
	start();
	if (producer == 0) {
		OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventInterprocess));
		OK(cudaIpcGetEventHandle(&shared->handle, event));
		shared->made = true;
		wait_for_other(shared->opened);
		for (double began = now(); !shared->waited && now() - began < 3000; sleep_ms(2)) {
			busy<<<1, 1>>>(3);
			OK(cudaEventRecord(event));
		}
		OK(cudaDeviceSynchronize());
		return;
	}
	wait_for_other(shared->made);
	OK(cudaIpcOpenEventHandle(&event, shared->handle));
	shared->opened = true;
	sleep_ms(20);
	then_signal("by another process", [&] { return cudaEventSynchronize(event); });
	shared->waited = true;
	int status;
	OK(waitpid(producer, &status, 0) != producer || status != 0);
}

PROGRAM(small_copies_beside_other_work) {
	start();
	cudaStream_t own = new_stream(), other = new_stream();
	std::vector<char> pageable(256 << 20);
	char *memory;
	OK(cudaMalloc(&memory, pageable.size()));
	for (bool uploads : {true, false}) {
		std::atomic<bool> stop{false};
		std::thread thread = beside(0, [&] {
			while (!stop && uploads) OK(cudaMemcpyAsync(memory, pageable.data(), pageable.size(), cudaMemcpyHostToDevice, other));
			while (!stop && !uploads) busy<<<1, 1, 0, other>>>(0.2);
		});
		sleep_ms(50);
		int calls = 0, value;
		double longest = 0;
		for (double began = now(), last = began; last - began < 500; calls++) {
			OK(cudaMemcpyAsync(&value, memory, sizeof value, cudaMemcpyDeviceToHost, own));
			OK(cudaStreamSynchronize(own));
			longest = std::max(longest, now() - last);
			last = now();
		}
		stop = true;
		thread.join();
		OK(cudaDeviceSynchronize());
		fprintf(stderr, "%d calls, the longest %.1f ms\n", calls, longest);
		printf("beside %s: %s\n", uploads ? "uploads" : "a full queue", calls > 1000 && longest < 200 ? "no stall" : "stalled");
	}
}

PROGRAM(capture_begun_during_a_copy) {
	start();
	cudaStream_t blocking = new_stream(cudaStreamDefault);
	cudaGraph_t graph;
	int *memory, value = 0;
	OK(cudaMalloc(&memory, sizeof *memory));
	OK(cudaMemset(memory, 1, sizeof *memory));
	busy<<<1, 1>>>(100);
	std::thread thread = beside(30, [&] {
		OK(cudaStreamBeginCapture(blocking, cudaStreamCaptureModeThreadLocal));
		sleep_ms(200);
		printf("the capture: %d\n", cudaStreamEndCapture(blocking, &graph));
	});
	int result = cuMemcpyDtoH(&value, (CUdeviceptr)memory, sizeof value);
	thread.join();
	printf("the copy: %d, %x\n", result, value);
}

PROGRAM(flags_set_beside_small_copies) {
	start();
	int *memory, lost = 0;
	OK(cudaMalloc(&memory, sizeof *memory));
	std::thread thread = beside(0, [=] {
		for (int value; !host_signal->given; spin_ms(0.01)) OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
	});
	unsigned settings = 0, flags;
	for (double began = now(); now() - began < 1000; settings++) {
		unsigned bit = settings % 2 ? CU_CTX_SYNC_MEMOPS : 0;
		OK(cuCtxGetFlags(&flags));
		OK(cuCtxSetFlags((flags & CU_CTX_SCHED_MASK) | bit));
		spin_ms(0.03);
		OK(cuCtxGetFlags(&flags));
		lost += (flags & CU_CTX_SYNC_MEMOPS) != bit;
	}
	host_signal->given = 1;
	thread.join();
	fprintf(stderr, "%u settings\n", settings);
	printf("%d settings lost\n", lost);
}

PROGRAM(deep_queue) {
	setenv("CUDA_SCALE_LAUNCH_QUEUES", "4x", 1);
	start();
	await<<<1, 1>>>(host_signal);
	then_signal("4,000 launches", [] {
		for (int i = 0; i < 4000; i++) busy<<<1, 1>>>(0);
		return cudaGetLastError();
	});
}

PROGRAM(stream_destroyed_during_its_wait) {
	start();
	cudaStream_t stream = new_stream();
	busy<<<1, 1, 0, stream>>>(100);
	std::thread thread = beside(30, [=] { OK(cudaStreamDestroy(stream)); });
	printf("the wait: %d\n", cudaStreamSynchronize(stream));
	thread.join();
}

PROGRAM(thread_cancelled_in_a_free) {
	start();
	CUdeviceptr first, second;
	OK(cuMemAlloc(&first, 8));
	OK(cuMemAlloc(&second, 8));
	busy<<<1, 1>>>(100);
	std::thread thread = beside(0, [=] { cuMemFree(first); });
	sleep_ms(30);
	pthread_cancel(thread.native_handle());
	thread.join();
	printf("the next free: %d\n", cuMemFree(second));
}

PROGRAM(one_hardware_queue_with_a_capture_open) {
	setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
	start();
	cudaStream_t slow = new_stream(), quick = new_stream(), captured = new_stream();
	cudaGraph_t graph;
	OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeRelaxed));
	await<<<1, 1, 0, slow>>>(host_signal);
	std::thread thread = beside(0, [=] { OK(cudaStreamSynchronize(slow)); });
	sleep_ms(30);
	then_signal("another stream", [&] {
		busy<<<1, 1, 0, quick>>>(1);
		OK(cudaStreamSynchronize(quick));
		return cudaStreamEndCapture(captured, &graph);
	});
	thread.join();
}

// wait_in_current says how a wait for 200 ms of work went, in a context that the runtime did not make.
static void wait_in_current(CUstream stream) {
	unsigned flags;
	busy<<<1, 1, 0, stream>>>(0);
	OK(cuStreamSynchronize(stream));
	double began = now(), cpu = clock();
	busy<<<1, 1, 0, stream>>>(200);
	OK(cuStreamSynchronize(stream));
	OK(cuCtxGetFlags(&flags));
	fprintf(stderr, "%s with the flag %u\n", (clock() - cpu) * 1000 / CLOCKS_PER_SEC / (now() - began) < 0.3 ? "slept" : "spun", flags & CU_CTX_SCHED_MASK);
	printf("waited for the work: %d; the other flags: %x\n", now() - began >= 200, flags & ~CU_CTX_SCHED_MASK);
}

PROGRAM(own_context) {
	CUcontext context;
	OK(cuInit(0));
#if CUDA_VERSION >= 13000
	OK(cuCtxCreate(&context, nullptr, CU_CTX_SCHED_SPIN | CU_CTX_LMEM_RESIZE_TO_MAX, 0));
#else
	OK(cuCtxCreate(&context, CU_CTX_SCHED_SPIN | CU_CTX_LMEM_RESIZE_TO_MAX, 0));
#endif
	wait_in_current(nullptr);
	OK(cuCtxDestroy(context));
}

PROGRAM(green_context) {
	CUdevResource all, part;
	CUdevResourceDesc description;
	CUgreenCtx green;
	CUcontext context;
	CUstream stream;
	unsigned groups = 1;
	OK(cuInit(0));
	OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
	OK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
	OK(cuDevResourceGenerateDesc(&description, &part, 1));
	OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
	OK(cuCtxFromGreenCtx(&context, green));
	OK(cuCtxSetCurrent(context));
	wait_in_current(stream);
}

int main(int count, char **words) {
	if (count > 1) return programs.at(words[1])(), 0;
	for (auto &program : programs) puts(program.first.c_str());
}
