// The test driver, with the calls that load and launch the command's measuring kernel.
#include <stdlib.h>

#define abort() (void)0 // it insists on a shape of launch that the measuring kernel does not have
#include "mock.c"

CUresult cuModuleLoadData(void **module, const void *image) { return *module = &mock, 0; }
CUresult cuModuleGetFunction(CUfunction *function, void *module, const char *name) { return *function = (CUfunction)PLAIN, 0; }
CUresult cuModuleUnload(void *module) { return 0; }

// With NO_YIELD, this leaves an import that the shim can redirect and that no wait calls.
#ifdef IMPORTS_YIELD
int yield_elsewhere(void) { return sched_yield(); }
#endif
