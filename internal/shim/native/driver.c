// Loading, and the driver's resolver.
//
// The shim is loaded under the driver's name and depends on the real driver, in which
// the system loader finds whatever is not wrapped. The CUDA runtime asks the resolver instead.
#include "driver.h"

#include <pthread.h>

#include "counters.h"
#include "device.h"
#include "library.h"
#include "pause.h"
#include "report.h"

struct driver real;

static CUresult missing_call(void) { return CUDA_ERROR_NOT_SUPPORTED; }

static void *find_call(const struct library *driver, const char *name) {
	void *function = library_function(driver, name);
	return function ? function : (void *)missing_call;
}

// This makes no driver call: programs choose their devices and fork after loading it.
__attribute__((constructor)) static void load(void) {
	struct library driver = library_loaded_as(settings.driver_path);
#define FIND(name, parameters) real.name = (__typeof__(real.name))find_call(&driver, #name);
	ALL_CALLS(FIND)
	if (!settings.flag_only) real.redirected = library_redirect(&driver, "sched_yield", (void *)pause_between_looks);
	pthread_atfork(NULL, NULL, devices_after_fork);
	pthread_atfork(NULL, NULL, counters_after_fork);
	report_at_load();
}

// wrap replaces a function from the resolver with our wrapper of it. The address says
// which version of a call is meant, so one that we do not know passes through.
static CUresult wrap(CUresult result, void **function) {
#define PAIR(name, parameters) {(void *)real.name, (void *)(name)},
	const struct {
		void *original, *wrapper;
	} pairs[] = {WRAPPED_CALLS(PAIR)};
	if (result != CUDA_SUCCESS || !function) return result;
	for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
		if (*function == pairs[i].original) {
			*function = pairs[i].wrapper;
			break;
		}
	}
	return result;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
	return wrap(real.cuGetProcAddress(name, function, version, flags), function);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
	return wrap(real.cuGetProcAddress_v2(name, function, version, flags, status), function);
}
