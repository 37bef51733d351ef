// A GPU-sharing layer in the manner of HAMi, to be preloaded. Its dlsym answers some of the
// driver's names with hooks, whatever the handle. The first such question makes it open
// libcuda.so.1 permanently. It does its job by printing "layer" when it sees the driver started.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *system_dlsym(void *handle, const char *name) {
	void *(*function)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"); // amd64's
	if (!function) function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");                  // arm64's
	return function(handle, name);
}

static void *driver;
#define REAL(name) ((__typeof__(name) *)system_dlsym(driver, #name))

static int cuInit(unsigned flags) {
	puts("layer");
	fflush(stdout);
	return REAL(cuInit)(flags);
}

static int cuDriverGetVersion(int *version) { return REAL(cuDriverGetVersion)(version); }
static int cuStreamSynchronize(void *stream) { return REAL(cuStreamSynchronize)(stream); }
static int cuDevicePrimaryCtxRetain(void **context, int device) { return REAL(cuDevicePrimaryCtxRetain)(context, device); }

void *dlsym(void *handle, const char *name) {
	if (!driver && strncmp(name, "cu", 2) == 0) driver = dlopen("libcuda.so.1", RTLD_NOW);
#define HOOK(hook) \
	if (strcmp(name, #hook) == 0) return hook
	HOOK(cuInit);
	HOOK(cuDriverGetVersion);
	HOOK(cuStreamSynchronize);
	HOOK(cuDevicePrimaryCtxRetain);
	return system_dlsym(handle, name);
}
