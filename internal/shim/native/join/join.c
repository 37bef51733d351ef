#include "join/join.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "counters/counters.h"
#include "devices/flags.h"
#include "elf/patch.h"
#include "elf/start.h"
#include "report/report.h"
#include "waiting/pause.h"

// join_lock lets one thread at a time join a driver. The system loader's lock may be held when this one
// is taken, and so must never be waited for under it.
static pthread_mutex_t join_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool was_late;
static bool has_threads;

static void prepare_process(void) {
	has_threads = threads_at_load();
	pthread_atfork(NULL, NULL, devices_after_fork);
	pthread_atfork(NULL, NULL, counters_after_fork);
	report_at_load();
}

// is_bare_driver is false for a library that only has the driver's name, and for one that a shim has joined.
static bool is_bare_driver(const struct library *library) {
	Elf64_Addr wrapped = (Elf64_Addr)library_function(library, "cuDevicePrimaryCtxRetain");
	return library_function(library, "cuInit") && library_segment(library, PT_LOAD, wrapped);
}

// patch_driver_locked returns whether it has joined the driver just now.
static bool patch_driver_locked(const struct library *driver, struct replacement list[WRAPPED_COUNT]) {
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;
	if (!is_bare_driver(driver)) return false;
	settings_read();
	if (settings_disabled()) return false;
	pthread_once(&prepared, prepare_process);
	devices_forget_driver(); // an earlier one has been unloaded, or this would not be the first
	driver_bind(driver, list);
	was_late = false;
	// The pause comes first, so that no wrapper runs without it. Until a device has a mode, it only yields.
	real.redirected = has_threads && !settings.flag_only && patch_import(driver, "sched_yield", (void *)pause_between_looks);
	if (patch_symbols(driver, (struct replacements){list, WRAPPED_COUNT})) return true;
	real.redirected = false;
	return false;
}

// join returns whether it has joined the driver just now.
static bool join(const struct library *driver) {
	struct replacement list[WRAPPED_COUNT];
	pthread_mutex_lock(&join_lock);
	bool joined = patch_driver_locked(driver, list);
	pthread_mutex_unlock(&join_lock);
	if (joined) patch_bindings(driver, (struct replacements){list, WRAPPED_COUNT});
	return joined;
}

// Of two drivers that are loaded at once, the first is joined: it is the one that answers to the name.
void on_driver_start(void) {
	int saved = errno;
	struct library driver = library_named(DRIVER_NAME);
	join(&driver);
	errno = saved;
}

void cudactx_join_preloaded(const char *shim_path) {
	settings_note_preloaded(shim_path);
	on_driver_start();
}

enum join_state cudactx_join_for_managers(void) {
	settings_ignore_off_switch();
	// This loads nothing. It waits for a driver that another thread is loading, and holds it until the end.
	struct link_map *map = NULL;
	void *handle = dlopen(DRIVER_NAME, RTLD_LAZY | RTLD_NOLOAD);
	if (!handle) {
		dlerror();
		return NO_DRIVER;
	}
	struct library driver = library_at(dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_ld : NULL);
	int device_count = 0;
	if (join(&driver)) {
		real.may_be_bypassed = true;
		was_late = real.cuDeviceGetCount(&device_count) == CUDA_SUCCESS;
	}
	dlclose(handle);
	return cudactx_join_state();
}

void cudactx_catch_up(void) {
	int device_count = 0;
	if (cudactx_join_state() != JOINED_LATE || real.cuDeviceGetCount(&device_count) != CUDA_SUCCESS) return;
	for (CUdevice ordinal = 0; ordinal < device_count; ordinal++) {
		struct device *device = device_of(ordinal);
		if (device && device->mode != MODE_KEEP && flags_prepare_primary(device)) device_used(device, &device->primary_choice);
	}
}

enum join_state cudactx_join(void) {
	settings_note_asked();
	enum join_state state = cudactx_join_for_managers();
	cudactx_catch_up();
	return state;
}

enum join_state cudactx_join_state(void) {
	enum driver_presence presence = driver_presence();
	if (presence == DRIVER_ABSENT) return NO_DRIVER;
	if (presence == DRIVER_BARE || settings_disabled()) return NOT_JOINED;
	return was_late ? JOINED_LATE : JOINED;
}

int cudactx_pauses(void) { return real.redirected; }
