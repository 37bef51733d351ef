// The real driver, and the macros that define wrappers of its calls.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "driver/driver_calls.h"
#include "driver/driver_types.h"
#include "elf/patch.h"

// A wrapper has the name of the call that it wraps. None is exported, so that a program finds one only
// through the driver, and only if the driver has that call.
#define DECLARE_WRAPPER(name, parameters) CUresult name parameters;
WRAPPED_CALLS(DECLARE_WRAPPER)

#define INDEX_WRAPPER(name, parameters) INDEX_OF_##name,
enum { WRAPPED_CALLS(INDEX_WRAPPER) WRAPPED_COUNT };

// struct driver is the real driver, as it was before the shim joined it. A call that it lacks gives CUDA_ERROR_NOT_SUPPORTED.
#define DECLARE_FIELD(name, parameters) CUresult(*name) parameters;
struct driver {
	ALL_CALLS(DECLARE_FIELD)
	char path[PATH_MAX];
	_Atomic bool redirected;      // it calls the pause in the place of sched_yield
	_Atomic bool may_be_bypassed; // it was loaded before the shim, so libraries may hold its own addresses
};
extern struct driver real;

// driver_bind fills in the calls of the real driver, and lists each wrapper with the call that it replaces. It makes none of them.
void driver_bind(const struct library *library, struct replacement list[WRAPPED_COUNT]);

// driver_presence tells what answers to the driver's name now. A program may unload the driver, and real is then of no use.
enum driver_presence { DRIVER_ABSENT, DRIVER_BARE, DRIVER_JOINED };
enum driver_presence driver_presence(void);

// driver_only_forwards says whether the library that was bound hands its calls on to another, as
// on WSL. Its resolver then gives out that one's functions, which the shim can neither wrap nor redirect.
bool driver_only_forwards(void);

// WRAP_PTSZ and WRAP_PTDS define a wrapper and its per-thread twin with one body. In
// that, original is the real call, and null_stream what the null stream stands for.
#define WRAP_PTSZ(name, ...) WRAP(name, CU_STREAM_LEGACY, __VA_ARGS__) WRAP(name##_ptsz, CU_STREAM_PER_THREAD, __VA_ARGS__)
#define WRAP_PTDS(name, ...) WRAP(name, CU_STREAM_LEGACY, __VA_ARGS__) WRAP(name##_ptds, CU_STREAM_PER_THREAD, __VA_ARGS__)
#define WRAP(name, stream, parameters, ...) \
	CUresult name parameters { \
		__typeof__(name) *const original = real.name; \
		__attribute__((unused)) CUstream null_stream = stream; \
		__VA_ARGS__ \
	}

// EXPLICIT replaces the null stream with the default stream that it stands for in this wrapper.
#define EXPLICIT(stream) ((stream) ? (stream) : null_stream)
