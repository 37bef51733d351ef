#include "settings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "mode_text.h"

// These are volatile or writable so that the compiler neither drops nor folds them.
struct settings settings = {.magic = "cudactx/setting"};

// A test compares this with the source, to notice a stale library without a compiler.
static const volatile char source_hash[] = SOURCE_HASH;

const char *const mode_names[MODES] = {"keep", "auto", "spin", "yield", "block", "adaptive"};

static void follow_environment(void) {
	const char *text = settings.follows_environment ? secure_getenv("CUDACTX_SYNC") : NULL;
	int mode = text ? parse_bare_mode(text) : NO_MODE;
	if (mode >= 0) settings.modes = (struct modes){.fallback = (uint8_t)mode};
	if (mode == NOT_A_MODE) {
		(void)fputs("cudactx: CUDACTX_SYNC is not a bare mode, so the shim keeps the modes that it has; "
		            "to apply a policy here, start this program with \"cudactx run\"\n", stderr);
	}
}

const struct modes *starting_modes(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, follow_environment);
	return &settings.modes;
}

CUresult cudactx_get_modes(struct modes *modes) {
	(void)source_hash[0];
	*modes = *starting_modes();
	return CUDA_SUCCESS;
}
