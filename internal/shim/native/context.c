#include "context.h"

#include <time.h>

#include "table.h"

enum { MAX_CONTEXTS = 1024 };

enum context_type {
	FOREIGN, // one that the shim did not see made, such as a green one, or has forgotten; its flags are left alone
	PRIMARY,
	OWN, // from cuCtxCreate
};

static _Atomic table_key context_keys[MAX_CONTEXTS];
static struct context {
	_Atomic(struct device *) device;
	_Atomic(enum context_type) type;
	_Atomic(enum mode) mode; // that its flags stand for, or keep if that is not known
	_Atomic unsigned flags;  // of an OWN context, as the program gave them
} contexts[MAX_CONTEXTS];

static _Thread_local struct device *thread_device;

static struct context *find(CUcontext handle) {
	int index = table_find(context_keys, MAX_CONTEXTS, (uintptr_t)handle);
	return index >= 0 ? &contexts[index] : NULL;
}

static struct context *note(CUcontext handle, struct device *device, enum context_type type, enum mode mode, unsigned flags) {
	struct context *context = &contexts[table_add(context_keys, MAX_CONTEXTS, (uintptr_t)handle)];
	context->flags = flags;
	context->mode = mode;
	context->type = type;
	context->device = device;
	return context;
}

void context_note_primary(CUcontext handle, struct device *device, bool has_mode) {
	if (device) note(handle, device, PRIMARY, has_mode ? device->mode : MODE_KEEP, 0);
}

void context_note_own(CUcontext handle, struct device *device, unsigned flags) {
	if (device) note(handle, device, OWN, device->mode, flags);
}

void context_forget(CUcontext handle) { table_remove(context_keys, MAX_CONTEXTS, (uintptr_t)handle); }

struct device *context_device(CUcontext handle) {
	const struct context *context = find(handle);
	return context ? context->device : NULL;
}

// primary_lacks_mode also gives the flags that the driver has.
static bool primary_lacks_mode(const struct device *device, unsigned *flags) {
	int active = 0;
	CUresult result = real.cuDevicePrimaryCtxGetState(device->ordinal, flags, &active);
	return result == CUDA_SUCCESS && device_flags(device, *flags) != *flags;
}

static void primary_apply_mode_locked(const struct device *device) {
	unsigned flags = 0;
	if (!primary_lacks_mode(device, &flags)) return;
	flags = device_flags(device, flags);
	CUresult result = real.cuDevicePrimaryCtxSetFlags_v2(device->ordinal, flags);
	if (result == CUDA_ERROR_NOT_SUPPORTED) real.cuDevicePrimaryCtxSetFlags(device->ordinal, flags);
}

// The lock's holder may never let go: the driver can block its write until this thread has gone
// on, or it is this very thread, in a profiler's callback. So the lock is taken only when there
// is something to write, which is when the context starts, and is waited for one second at most.
bool primary_apply_mode(struct device *device) {
	unsigned flags = 0;
	if (!device || !primary_lacks_mode(device, &flags)) return true;
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	if (pthread_rwlock_timedwrlock(&device->flags_lock, &deadline) != 0) return false;
	primary_apply_mode_locked(device);
	pthread_rwlock_unlock(&device->flags_lock);
	return true;
}

// follow_mode gives the current context its device's new mode. If anybody is writing flags
// just now, that is left to a later call.
static void follow_mode(struct context *context, struct device *device) {
	if (pthread_rwlock_trywrlock(&device->flags_lock) != 0) return;
	enum mode mode = device->mode;
	bool flags_differ = mode != MODE_KEEP && !(mode_sleeps(mode) && mode_sleeps(context->mode));
	context->mode = mode;
	if (context->type == PRIMARY) primary_apply_mode_locked(device); // which looks at the flags itself
	if (context->type == OWN && flags_differ) real.cuCtxSetFlags(device_flags(device, context->flags));
	device_used(device);
	pthread_rwlock_unlock(&device->flags_lock);
}

// current_context returns the thread's context, or null. Without one it asks no further, since
// tools such as compute-sanitizer report every call that fails. After a switch it asks for a
// FOREIGN context's device again: that may have been destroyed unseen, and its handle reused.
static struct context *current_context(bool switched) {
	CUcontext handle = NULL;
	if (real.cuCtxGetCurrent(&handle) != CUDA_SUCCESS || !handle) return NULL;
	struct context *context = find(handle);
	if (context && context->device && !(switched && context->type == FOREIGN)) return context;
	CUdevice ordinal = 0;
	struct device *device = real.cuCtxGetDevice(&ordinal) == CUDA_SUCCESS ? device_of(ordinal) : NULL;
	return device ? note(handle, device, FOREIGN, device->mode, 0) : NULL;
}

// use makes a context, or null, the one that this thread is known to have, and returns its device.
static struct device *use(struct context *context) {
	struct device *device = context ? context->device : NULL;
	if (device && context->mode != device->mode) follow_mode(context, device);
	thread_device = device;
	return device;
}

void context_switched(void) { use(current_context(true)); }

struct device *current_device(void) { return use(current_context(false)); }

struct device *last_current_device(void) { return thread_device; }

// begin_write comes before the program's own write of flags. It returns whether it has taken
// the lock, which fails if this thread holds it already: in a profiler's callback, during the shim's write.
static bool begin_write(struct device *device) { return pthread_rwlock_rdlock(&device->flags_lock) == 0; }

static CUresult end_write(struct device *device, bool locked, CUresult result) {
	if (result == CUDA_SUCCESS) device_flags_written(device);
	if (locked) pthread_rwlock_unlock(&device->flags_lock);
	return result;
}

CUresult context_set_flags(unsigned flags) {
	struct context *context = current_context(false);
	if (!context) return real.cuCtxSetFlags(flags);
	struct device *device = context->device;
	bool locked = begin_write(device);
	CUresult result = real.cuCtxSetFlags(device_flags(device, flags));
	if (result == CUDA_SUCCESS) {
		context->flags = flags;
		context->mode = device->mode;
	}
	return end_write(device, locked, result);
}

CUresult primary_set_flags(CUresult (*original)(CUdevice, unsigned), CUdevice ordinal, unsigned flags) {
	struct device *device = device_of(ordinal);
	if (!device) return original(ordinal, flags);
	bool locked = begin_write(device);
	return end_write(device, locked, original(ordinal, device_flags(device, flags)));
}
