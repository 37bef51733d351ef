#include "context.h"

#include "table.h"

enum { MAX_CONTEXTS = 1024 };

// FOREIGN is a context that the shim did not see made, such as a green one, or that the table
// has forgotten. Its flags are left alone.
enum origin { FOREIGN, PRIMARY, OWN };

static _Atomic table_key context_keys[MAX_CONTEXTS];
static struct context {
	_Atomic(struct device *) device;
	_Atomic(enum origin) origin;
	_Atomic(enum mode) mode; // that its flags stand for
	// flags are an OWN context's, as the program gave them. The upper half is a hash of the handle,
	// so that two threads that take one entry at once cannot give one context the other's flags.
	_Atomic uint64_t flags;
} contexts[MAX_CONTEXTS];

static _Thread_local struct device *thread_device;

static uint64_t tag_of(CUcontext handle) { return mix(0, (uintptr_t)handle) << 32; }

static struct context *find(CUcontext handle) {
	int index = handle ? table_find(context_keys, MAX_CONTEXTS, (uintptr_t)handle) : -1;
	return index >= 0 ? &contexts[index] : NULL;
}

static struct context *note(CUcontext handle, struct device *device, enum origin origin, unsigned flags) {
	if (!handle || !device) return NULL;
	struct context *context = find(handle);
	if (!context) context = &contexts[table_add(context_keys, MAX_CONTEXTS, (uintptr_t)handle)];
	context->flags = tag_of(handle) | flags;
	context->mode = device->mode;
	context->origin = origin;
	context->device = device;
	return context;
}

void context_note_primary(CUcontext context, struct device *device) { note(context, device, PRIMARY, 0); }

void context_note_own(CUcontext context, struct device *device, unsigned flags) { note(context, device, OWN, flags); }

void context_forget(CUcontext context) { table_remove(context_keys, MAX_CONTEXTS, (uintptr_t)context); }

struct device *context_device(CUcontext handle) {
	const struct context *context = find(handle);
	return context ? context->device : NULL;
}

// primary_lacks_mode also gives the flags that the driver has.
static bool primary_lacks_mode(const struct device *device, unsigned *flags) {
	int active = 0;
	return real.cuDevicePrimaryCtxGetState(device->ordinal, flags, &active) == CUDA_SUCCESS && device_flags(device, *flags) != *flags;
}

static void primary_apply_mode_locked(const struct device *device) {
	unsigned flags = 0;
	if (!primary_lacks_mode(device, &flags)) return;
	flags = device_flags(device, flags);
	if (real.cuDevicePrimaryCtxSetFlags_v2(device->ordinal, flags) == CUDA_ERROR_NOT_SUPPORTED) real.cuDevicePrimaryCtxSetFlags(device->ordinal, flags);
}

// The lock is taken only when there is something to write, which is when the context starts.
// Its other holders may be blocked in the driver, and a further retain must not wait for them.
void primary_apply_mode(struct device *device) {
	unsigned flags = 0;
	if (!device || !primary_lacks_mode(device, &flags)) return;
	pthread_rwlock_wrlock(&device->flags_lock);
	primary_apply_mode_locked(device);
	pthread_rwlock_unlock(&device->flags_lock);
}

// follow_mode gives the current context its device's new mode. If anybody is writing flags
// just now, that is left to a later call.
static void follow_mode(struct context *context, CUcontext handle, struct device *device) {
	if (pthread_rwlock_trywrlock(&device->flags_lock) != 0) return;
	enum mode mode = device->mode, old_mode = context->mode;
	uint64_t flags = context->flags;
	context->mode = mode;
	bool flags_differ = mode != MODE_KEEP && !(mode_sleeps(mode) && mode_sleeps(old_mode));
	if (flags_differ && context->origin == PRIMARY) primary_apply_mode_locked(device);
	if (flags_differ && context->origin == OWN && (flags ^ tag_of(handle)) >> 32 == 0) real.cuCtxSetFlags(device_flags(device, (unsigned)flags));
	device_used(device);
	pthread_rwlock_unlock(&device->flags_lock);
}

// current_context returns the thread's context, or null, with its handle. Without a context
// it asks no further, since tools such as compute-sanitizer report every call that fails.
static struct context *current_context(CUcontext *handle) {
	CUdevice ordinal = 0;
	if (real.cuCtxGetCurrent(handle) != CUDA_SUCCESS || !*handle) return NULL;
	struct context *context = find(*handle);
	if (!context && real.cuCtxGetDevice(&ordinal) == CUDA_SUCCESS) context = note(*handle, device_of(ordinal), FOREIGN, 0);
	return context;
}

struct device *current_device(void) {
	CUcontext handle = NULL;
	struct context *context = current_context(&handle);
	struct device *device = context ? context->device : NULL;
	if (device && context->mode != device->mode) follow_mode(context, handle, device);
	thread_device = device;
	return device;
}

struct device *last_current_device(void) { return thread_device; }

CUresult context_set_flags(unsigned flags) {
	CUcontext handle = NULL;
	struct context *context = current_context(&handle);
	struct device *device = context ? context->device : NULL;
	if (!device) return real.cuCtxSetFlags(flags);
	pthread_rwlock_rdlock(&device->flags_lock);
	CUresult result = real.cuCtxSetFlags(device_flags(device, flags));
	if (result == CUDA_SUCCESS) {
		note(handle, device, context->origin, flags);
		device_flags_written(device);
	}
	pthread_rwlock_unlock(&device->flags_lock);
	return result;
}
