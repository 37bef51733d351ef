#include "driver/driver.h"

#include <stdio.h>

#include "elf/start.h"

struct driver real;

static CUresult missing_call(void) { return CUDA_ERROR_NOT_SUPPORTED; }

static void *find_call(const struct library *library, const char *name) {
	void *function = library_function(library, name);
	return function ? function : (void *)missing_call;
}

void driver_bind(const struct library *library, struct replacement list[WRAPPED_COUNT]) {
#define FIND(name, parameters) real.name = (__typeof__(real.name))find_call(library, #name);
	ALL_CALLS(FIND)
#define LIST(name, parameters) list[INDEX_OF_##name] = (struct replacement){#name, (void *)real.name, (void *)(name)};
	WRAPPED_CALLS(LIST)
	(void)snprintf(real.path, sizeof real.path, "%s", library->path);
	real.may_be_bypassed = false;
}

static bool find_presence(const struct library *library, void *presence) {
	if (!library_is_named(library, DRIVER_NAME)) return false;
	bool joined = library_function(library, "cuDevicePrimaryCtxRetain") == (void *)cuDevicePrimaryCtxRetain;
	*(enum driver_presence *)presence = joined ? DRIVER_JOINED : DRIVER_BARE;
	return true;
}

enum driver_presence driver_presence(void) {
	enum driver_presence presence = DRIVER_ABSENT;
	library_visit(find_presence, &presence);
	return presence;
}

// The call that is asked for has had only one version, and every driver has it.
bool driver_only_forwards(void) {
	enum { FIRST_VERSION_WITH_A_RESOLVER = 11030 };
	void *function = NULL;
	CUresult result = real.cuGetProcAddress("cuCtxGetCurrent", &function, FIRST_VERSION_WITH_A_RESOLVER, 0);
	return result == CUDA_SUCCESS && function && function != (void *)real.cuCtxGetCurrent;
}
