// A program for a real driver on a machine without a GPU. It prints which of some calls
// the driver's resolver hands out unwrapped, and where the driver's slots for sched_yield point.
// Its arguments are the driver's path, and the offsets of those slots.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mock.h"

static const char *owner(void *address, void *shim, void *driver) {
	Dl_info info, of_shim, of_driver;
	if (!dladdr(address, &info) || !dladdr(dlsym(shim, "cudactx_join"), &of_shim) || !dladdr(dlsym(driver, "cuInit"), &of_driver)) return "nobody";
	return info.dli_fbase == of_shim.dli_fbase ? "shim" : info.dli_fbase == of_driver.dli_fbase ? "driver" : "libc";
}

int main(int count, char **words) {
	void *driver = dlopen(words[1], RTLD_LAZY), *shim = dlopen("libcudactx-shim.so", RTLD_LAZY | RTLD_NOLOAD);
	Dl_info info;
	if (!shim || !driver || !dladdr(dlsym(driver, "cuInit"), &info)) return puts(dlerror()), 1;
	for (int i = 2; i < count; i++) printf("sched_yield: %s\n", owner(*(void **)((char *)info.dli_fbase + atol(words[i])), shim, driver));

	CUresult (*resolve)(const char *, void **, int, uint64_t, unsigned *) = dlsym(driver, "cuGetProcAddress_v2");
	const char *names[] = {"cuGetProcAddress", "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxGetState", "cuDevicePrimaryCtxSetFlags", "cuCtxCreate",
	                       "cuCtxGetFlags", "cuCtxSetCurrent", "cuCtxPushCurrent", "cuCtxSynchronize", "cuStreamCreate", "cuStreamSynchronize",
	                       "cuEventQuery", "cuEventRecord", "cuLaunchKernel", "cuGraphLaunch", "cuMemcpyDtoH", "cuMemcpyAsync", "cuMemFree"};
	int newest = 0;
	((CUresult(*)(int *))dlsym(driver, "cuDriverGetVersion"))(&newest);
	for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
		for (int way = 0; way < 4; way++) { // for the oldest and the newest runtime, with legacy and per-thread streams
			void *function = NULL;
			unsigned status;
			resolve(names[i], &function, way / 2 ? newest : 11030, 1 + way % 2, &status);
			if (strcmp(owner(function, shim, driver), "shim") != 0) printf("%s: %s\n", names[i], owner(function, shim, driver));
		}
	}
}
