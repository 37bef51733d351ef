// The routes to the driver. DIRECT is defined when the program is linked against it.
#include <dlfcn.h>
#include <string.h>

#include "program.h"

#define DECLARE(name, parameters) CUresult name parameters;
ALL_CALLS(DECLARE)
OTHER_CALLS(DECLARE)

#ifdef DIRECT
#define FIND(name, parameters) cu.name = name;
#else
#define FIND(name, parameters) cu.name = find(route, #name);

// Like the CUDA runtime, the route "resolver" asks the resolver for the resolver too.
static void *find(const char *route, const char *name) {
	if (strcmp(route, "resolver") != 0) return dlsym(library, name);
	__typeof__(cu.cuGetProcAddress_v2) resolve = dlsym(library, "cuGetProcAddress_v2");
	CUdriverProcAddressQueryResult status;
	void *function;
	OK(resolve("cuGetProcAddress_v2", (void **)&resolve, 13000, 0, &status));
	OK(resolve(name, &function, 13000, 0, &status));
	return function;
}
#endif

void reach_driver(const char *route) {
	library = dlopen("libcuda.so.1", RTLD_NOW);
	if (!library) puts(dlerror());
	WANT(library);
	ALL_CALLS(FIND)
	OTHER_CALLS(FIND)
	seen = dlsym(library, "mock");
}
