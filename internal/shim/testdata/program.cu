// A program with a static runtime and per-thread streams. It prints results to standard
// output, and to standard error whatever may differ under the shim.
#include <chrono>
#include <cstdio>
#include <ctime>
#include <thread>
#include <vector>

#define OK(call) ((call) == cudaSuccess ? (void)0 : (printf("line %d: %s\n", __LINE__, cudaGetErrorName(cudaGetLastError())), exit(1)))

__global__ void busy(long cycles, int *count) {
	for (long start = clock64(); clock64() - start < cycles;) continue;
	atomicAdd(count, 1);
}

__global__ void await(volatile int *signal) {
	for (long start = clock64(); !*signal;) {
		if (clock64() - start > 6000000000) return (void)printf("no signal came\n");
	}
}

__global__ void say(int n) { printf("the device says %d\n", n); }

static double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// timed says whether a wait for 200 ms of work slept.
template <class Wait> static void timed(const char *name, int *count, Wait wait) {
	double began = now(), cpu = clock();
	busy<<<1, 1>>>(400000000, count);
	OK(wait());
	double cores = (clock() - cpu) / CLOCKS_PER_SEC / (now() - began);
	fprintf(stderr, "%s %s, at %.0f%% of a core\n", name, cores < 0.3 ? "slept" : "spun", 100 * cores);
}

int main() {
	for (int life = 0; life < 3; life++) {
		int *count, *spare, result;
		unsigned flags;
		cudaEvent_t event;
		if (life == 1) OK(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
		OK(cudaMalloc(&count, 2 * sizeof *count));
		OK(cudaMemset(count, 0, 2 * sizeof *count));
		OK(cudaMalloc(&spare, 1 << 24));
		OK(cudaEventCreate(&event));
		OK(cudaGetDeviceFlags(&flags));
		fprintf(stderr, "life %d has the scheduling flag %u\n", life, flags & cudaDeviceScheduleMask);
		say<<<1, 1>>>(life);
		OK(cudaStreamSynchronize(0));
		puts("the host goes on");

		timed("stream", count, [&] { return cudaStreamSynchronize(0); });
		timed("event", count, [&] { return cudaEventRecord(event), cudaEventSynchronize(event); });
		timed("device", count, [&] { return cudaDeviceSynchronize(); });
		timed("copy", count, [&] { return cudaMemcpy2D(&result, 4, count, 4, 4, 1, cudaMemcpyDefault); });
		timed("free", count, [&] { return cudaFree(spare); });
		timed("async copy", count, [&] { return cudaMemcpyAsync(&result, count, 4, cudaMemcpyDeviceToHost); });

		std::vector<std::thread> threads;
		for (int i = 0; i < 8; i++) {
			threads.emplace_back([=] {
				for (int j = 0; j < 20; j++) busy<<<1, 1>>>(500000, count), OK(cudaStreamSynchronize(0));
			});
		}
		for (auto &thread : threads) thread.join();

		for (int i = 0; i < 3000; i++) busy<<<1, 1>>>(50000, count); // more than the queue holds

		// A kernel that waits for a launch which comes after 900 others.
		cudaStream_t later;
		OK(cudaStreamCreateWithFlags(&later, cudaStreamNonBlocking));
		OK(cudaStreamSynchronize(0));
		await<<<1, 1>>>(count + 1);
		for (int i = 0; i < 900; i++) busy<<<1, 1>>>(0, count);
		busy<<<1, 1, 0, later>>>(0, count + 1);
		OK(cudaMemcpy(&result, count, sizeof result, cudaMemcpyDeviceToHost));
		printf("%d kernels\n", result);
		OK(cudaDeviceReset());
	}
}
