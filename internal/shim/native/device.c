#include "device.h"

#include <stdlib.h>
#include <string.h>

#include "counters.h"

// devices is in the order in which they were first named. Nothing leaves it, so it needs no lock.
// A manager names a device by its UUID, and the program by its ordinal.
static _Atomic(struct device *) devices[MAX_DEVICES], by_ordinal[MAX_DEVICES], latest;

static bool same_uuid(const CUuuid *a, const CUuuid *b) { return memcmp(a, b, sizeof *a) == 0; }

static enum mode starting_mode(const CUuuid *uuid) {
	const struct modes *modes = starting_modes();
	for (int i = 0; i < modes->count; i++) {
		if (same_uuid(&modes->listed[i].uuid, uuid)) return modes->listed[i].mode;
	}
	return modes->fallback;
}

// add_device fills an empty entry, unless another thread is quicker.
static void add_device(_Atomic(struct device *) *entry, const CUuuid *uuid) {
	struct device *device = malloc(sizeof *device), *none = NULL;
	if (!device) return;
	*device = (struct device){.uuid = *uuid, .ordinal = -1, .mode = starting_mode(uuid), .flags_lock = PTHREAD_RWLOCK_INITIALIZER};
	bool added = atomic_compare_exchange_strong(entry, &none, device);
	if (!added) free(device);
}

static struct device *device_with(const CUuuid *uuid) {
	for (int i = 0; i < MAX_DEVICES; i++) {
		if (!devices[i]) add_device(&devices[i], uuid);
		struct device *device = devices[i];
		if (!device || same_uuid(&device->uuid, uuid)) return device;
	}
	return NULL;
}

struct device *device_of(CUdevice ordinal) {
	if (ordinal < 0 || ordinal >= MAX_DEVICES) return NULL;
	if (by_ordinal[ordinal]) return by_ordinal[ordinal];
	CUuuid uuid;
	CUresult result = real.cuDeviceGetUuid_v2(&uuid, ordinal); // which tells MIG instances apart
	if (result == CUDA_ERROR_NOT_SUPPORTED) result = real.cuDeviceGetUuid(&uuid, ordinal);
	struct device *device = result == CUDA_SUCCESS ? device_with(&uuid) : NULL;
	if (device) device->ordinal = ordinal;
	by_ordinal[ordinal] = device;
	return device;
}

struct device *device_latest(void) { return latest; }

// Keep leaves the flags as they are, so the flag yield goes on standing for block if it did before.
static enum mode mode_in_force(const struct device *device) {
	enum mode mode = device->mode;
	return mode == MODE_KEEP ? device->last_mode : mode;
}

static bool sleeps_in_pauses(const struct device *device) { return device && real.redirected && mode_sleeps(mode_in_force(device)); }

enum pause_style device_pause_style(const struct device *device) {
	if (!sleeps_in_pauses(device)) return PAUSE_YIELDS;
	enum mode requested = counters_page()->requested_mode;
	if (requested == MODE_SPIN) return PAUSE_POLLS;
	enum mode mode = mode_sleeps(requested) ? requested : mode_in_force(device);
	return mode == MODE_BLOCK ? PAUSE_BLOCKS : PAUSE_ADAPTS;
}

static unsigned with_scheduling(unsigned flags, unsigned bits) { return (flags & ~(unsigned)CU_CTX_SCHED_MASK) | bits; }

unsigned device_flags(const struct device *device, unsigned flags) {
	static const unsigned bits[MODES] = {[MODE_AUTO] = CU_CTX_SCHED_AUTO, [MODE_SPIN] = CU_CTX_SCHED_SPIN, [MODE_YIELD] = CU_CTX_SCHED_YIELD};
	enum mode mode = device ? device->mode : MODE_KEEP;
	bool two_at_once = __builtin_popcount(flags & CU_CTX_SCHED_MASK) > 1; // which are the driver's to refuse
	if (mode == MODE_KEEP || two_at_once) return flags;
	if (mode_sleeps(mode)) return with_scheduling(flags, real.redirected ? CU_CTX_SCHED_YIELD : CU_CTX_SCHED_BLOCKING_SYNC);
	return with_scheduling(flags, bits[mode]);
}

static void publish_mode(const struct device *device) {
	if (device->ordinal >= 0) counters_page()->devices[device->ordinal].mode = (uint8_t)mode_in_force(device);
}

void device_used(struct device *device) {
	device->last_mode = mode_in_force(device);
	latest = device;
	counters_share();
	publish_mode(device);
	counters_page()->devices[device->ordinal].used = true;
}

void device_flags_written(struct device *device) {
	device->last_mode = device->mode;
	device_used(device);
}

unsigned device_flags_shown(const struct device *device, unsigned flags) {
	bool stands_for_block = sleeps_in_pauses(device) && (flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_YIELD;
	return stands_for_block ? with_scheduling(flags, CU_CTX_SCHED_BLOCKING_SYNC) : flags;
}

CUresult cudactx_set_mode(const CUuuid *uuid, enum mode mode) {
	struct device *device = device_with(uuid);
	if (device && mode < MODES) {
		device->mode = mode;
		publish_mode(device);
	}
	return CUDA_SUCCESS;
}

// Only the forking thread lives on in the child, so a lock may have lost its holder.
void devices_after_fork(void) {
	for (int i = 0; i < MAX_DEVICES && devices[i]; i++) pthread_rwlock_init(&devices[i]->flags_lock, NULL);
}
