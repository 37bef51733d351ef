// The first stage is the library that is preloaded. It runs in every process, whatever that does, so it
// depends on no other library, imports only weakly, and does nothing until the driver starts. Then it
// loads the shim, which lies one directory above it.
//
// A process that has run for long may load the shim of a later release. So the shim's name, and the
// name and parameter of the function that is called here, must never change.
#include <dlfcn.h>
#include <sys/auxv.h>

#include "elf/library.h"
#include "elf/start.h"

#pragma weak dlopen
#pragma weak dlerror
#pragma weak getauxval

#define SHIM_NAME "libcudactx-shim.so"

enum { MAX_PATH = 4096 };

// find_shim writes the shim's whole path, or returns false if that is too long. $ORIGIN cannot be
// used: under a sanitizer, which intercepts dlopen, that means the sanitizer's directory.
static bool find_shim(char path[MAX_PATH]) {
	static const char relative[] = "../" SHIM_NAME;
	const char *own = library_at(relative).path;
	size_t length = 0;
	for (size_t i = 0; own && own[i]; i++) {
		if (i + sizeof relative >= MAX_PATH) return false;
		path[i] = own[i];
		if (own[i] == '/') length = i + 1;
	}
	for (size_t i = 0; i < sizeof relative; i++) path[length + i] = relative[i];
	return length > 0;
}

// This is not inlined, so that other libraries' starts need no room for the path on a thread's stack.
__attribute__((noinline)) void on_driver_start(void) {
	if (!dlopen || !dlerror || !getauxval) return;
	if (getauxval(AT_SECURE)) return; // a setuid program gets nothing more
	char path[MAX_PATH];
	if (!find_shim(path)) return;
	struct library shim = library_named(SHIM_NAME); // a Go or Python program may have loaded its own
	if (!shim.dynamic) {
		if (!dlopen(path, RTLD_NOW | RTLD_LOCAL)) dlerror(); // which the program must not find pending
		shim = library_named(SHIM_NAME);
	}
	void (*join)(const char *shim_path) = (void (*)(const char *))library_function(&shim, "cudactx_join_preloaded");
	if (join) join(path);
}
