// Loops that are too tight for Python, and know nothing of cudactx. They take requests and
// answer them as loops.py does.
#include <chrono>
#include <cstdio>
#include <ctime>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#define OK(call) ((call) == cudaSuccess ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorName(cudaGetLastError())), exit(1)))

__device__ long device_time() {
	long time;
	asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
	return time;
}

__global__ void busy(long microseconds) {
	for (long start = device_time(); device_time() - start < microseconds * 1000;) continue;
}

static double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

enum { MAX_THREADS = 16 };
static cudaStream_t streams[MAX_THREADS];
static int *memory;

static void copy(int thread, int steps) {
	for (int i = 0, value; i < steps; i++) OK(cudaMemcpyAsync(&value, memory, sizeof value, cudaMemcpyDeviceToHost, streams[thread]));
}

// The loops are "copies/THREADS", "kernels/MICROSECONDS", and "unseen/0" for kernels of random length.
int main() {
	OK(cudaMalloc(&memory, sizeof *memory));
	for (auto &stream : streams) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	std::string name;
	for (int number, steps; std::getline(std::cin >> std::ws, name, '/') >> number >> steps; fflush(stdout)) {
		std::minstd_rand random;
		std::vector<std::thread> threads;
		double began = now(), cpu = clock();
		for (int i = 0; name == "copies" && i < number; i++) threads.emplace_back(copy, i, steps);
		for (auto &thread : threads) thread.join();
		for (int i = 0; name != "copies" && i < steps; i++) {
			busy<<<1, 1>>>(name == "unseen" ? 50 + random() % 401 : number);
			OK(cudaStreamSynchronize(0));
		}
		printf("{\"Steps\": %d, \"Seconds\": %f, \"CPU\": %f}\n", steps * (name == "copies" ? number : 1), now() - began, (clock() - cpu) / CLOCKS_PER_SEC);
	}
}
