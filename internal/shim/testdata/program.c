#include "program.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct calls cu;
struct mock *seen;
void *library;
char **arguments;

void pass_time_slowly(int64_t length) { clock_state.now += 20 * length; }

void use_real_time(void) {
	clock_state.real_time = true;
	seen->pass_time = NULL;
}

CUcontext start(CUdevice device) {
	CUcontext context;
	if (!seen->inits) OK(cu.cuInit(0));
	OK(cu.cuDevicePrimaryCtxRetain(&context, device));
	OK(cu.cuCtxPushCurrent_v2(context));
	return context;
}

CUstream new_stream(void) {
	CUstream stream;
	OK(cu.cuStreamCreate(&stream, 1));
	return stream;
}

CUevent new_event(void) {
	CUevent event;
	OK(cu.cuEventCreate(&event, 0));
	return event;
}

void launch(CUstream stream, int64_t length, enum kernel kind) {
	OK(cu.cuLaunchKernel((CUfunction)kind, length, 1, 1, 2, 3, 4, 5, stream, NULL, NULL));
}

unsigned context_flags(void) {
	unsigned flags;
	OK(cu.cuCtxGetFlags(&flags));
	return flags & ~CU_CTX_MAP_HOST;
}

void *from_driver(const char *name) {
	void *own = seen->own_function(name);
	return own ? own : dlsym(library, name);
}

unsigned true_flags(void) { return ((__typeof__(true_flags) *)from_driver("true_flags"))(); }

void set_mode(CUdevice device, int mode) {
	CUuuid uuid;
	OK(cu.cuDeviceGetUuid(&uuid, device));
	OK(((CUresult(*)(const CUuuid *, int))dlsym(dlopen("libcudactx-shim.so", RTLD_NOW | RTLD_NOLOAD), "cudactx_set_mode"))(&uuid, mode));
}

int page_descriptor(void) {
	for (int descriptor = 0; descriptor < 64; descriptor++) {
		char link[32], target[64] = "";
		snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
		if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, PAGE_NAME)) return descriptor;
	}
	return -1;
}

struct page *map_page(void) {
	struct page *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, page_descriptor(), 0);
	WANT_NE(page, MAP_FAILED);
	return page;
}

void launch_past_shim(CUstream stream, int64_t length) { OK(((__typeof__(cu.cuGraphLaunch))from_driver("cuGraphLaunch"))((CUgraphExec)length, stream)); }

void wait_for(int64_t length) {
	launch(NULL, length, PLAIN);
	OK(cu.cuStreamSynchronize(NULL));
}

static pthread_t other_thread;
static _Atomic bool other_thread_done;

static void *run_other_thread(void *run) { return ((void (*)(void))run)(), other_thread_done = true, NULL; }

void meanwhile(void (*run)(void)) {
	other_thread_done = false;
	WANT_EQ(pthread_create(&other_thread, NULL, run_other_thread, run), 0);
	for (int i = 0; i < 100 && !other_thread_done; i++) usleep(1000);
}

void join_other_thread(void) { WANT_EQ(pthread_join(other_thread, NULL), 0); }

static struct {
	const char *name;
	void (*run)(void);
} scenarios[256];
static int scenario_count;

void add_scenario(const char *name, void (*run)(void)) {
	scenarios[scenario_count].name = name;
	scenarios[scenario_count++].run = run;
}

void reach_driver(const char *route);

int main(int count, char **words) {
	WANT_GE(count, 3);
	reach_driver(words[1]);
	WANT_EQ(seen->calls, 0);
	WANT_EQ(seen->inits, 0); // loading starts nothing
	seen->pass_time = pass_time;
	arguments = words + 3;
	for (int i = 0; i < scenario_count; i++) {
		if (strcmp(scenarios[i].name, words[2]) == 0) return scenarios[i].run(), 0;
	}
	WANT(!"a known scenario");
}
