#include "devices/device.h"

#include <stdlib.h>
#include <string.h>

#include "counters/counters.h"

// devices is in the order in which they were first named. Nothing leaves it, so it needs no lock.
// A manager names a device by its UUID, and the program by its ordinal.
static _Atomic(struct device *) devices[MAX_DEVICES], by_ordinal[MAX_DEVICES];
static _Atomic bool driver_checked;

// add_device fills an empty entry, unless another thread is quicker.
static void add_device(_Atomic(struct device *) *entry, const CUuuid *uuid, enum mode mode) {
	struct device *device = malloc(sizeof *device), *none = NULL;
	if (!device) return;
	*device = (struct device){.uuid = *uuid, .ordinal = -1, .mode = mode, .flags_lock = PTHREAD_RWLOCK_INITIALIZER};
	bool added = atomic_compare_exchange_strong(entry, &none, device);
	if (!added) free(device);
}

// device_with adds the device, with the given mode, if it is new.
static struct device *device_with(const CUuuid *uuid, enum mode mode) {
	for (int i = 0; i < MAX_DEVICES; i++) {
		if (!devices[i]) add_device(&devices[i], uuid, mode);
		struct device *device = devices[i];
		if (!device || memcmp(&device->uuid, uuid, sizeof *uuid) == 0) return device;
	}
	return NULL;
}

// Threads may check at the same time. Each then writes the same.
void devices_check_driver(void) {
	if (!driver_checked && driver_only_forwards()) {
		real.redirected = false;
		counters_share();
		counters_page()->forwards = true;
	}
	driver_checked = true;
}

void devices_forget_driver(void) {
	for (int i = 0; i < MAX_DEVICES; i++) by_ordinal[i] = NULL;
	driver_checked = false;
}

// is_mig_instance goes by the same signs as Go's package cuda. For an instance, the older call gives the whole card's UUID.
static bool is_mig_instance(CUdevice ordinal, const CUuuid *uuid) {
	CUuuid card;
	char name[256] = "";
	if (real.cuDeviceGetUuid(&card, ordinal) == CUDA_SUCCESS && memcmp(&card, uuid, sizeof card) != 0) return true;
	return real.cuDeviceGetName(name, (int)sizeof name - 1, ordinal) == CUDA_SUCCESS && strstr(name, " MIG ");
}

// note_ordinal takes flags that were set before the shim came for the program's choice. They are read
// before the ordinal is noted, since from then on another thread may write the shim's own.
static void note_ordinal(struct device *device, CUdevice ordinal) {
	unsigned flags = 0;
	int active = 0;
	bool has_flags = real.may_be_bypassed && real.cuDevicePrimaryCtxGetState(ordinal, &flags, &active) == CUDA_SUCCESS;
	bool is_first = atomic_exchange(&device->ordinal, ordinal) < 0;
	if (is_first && has_flags) choice_start(&device->primary_choice, flags & CU_CTX_SCHED_MASK);
}

struct device *device_of(CUdevice ordinal) {
	if (ordinal < 0 || ordinal >= MAX_DEVICES) return NULL;
	if (by_ordinal[ordinal]) return by_ordinal[ordinal];
	settings_follow_environment();
	if (settings_disabled()) return NULL;
	devices_check_driver();
	CUuuid uuid;
	CUresult result = real.cuDeviceGetUuid_v2(&uuid, ordinal); // which tells MIG instances apart
	if (result == CUDA_ERROR_NOT_SUPPORTED) result = real.cuDeviceGetUuid(&uuid, ordinal);
	struct device *device = result == CUDA_SUCCESS ? device_with(&uuid, cudactx_given_mode(&uuid, ordinal)) : NULL;
	if (device) {
		device->is_mig = is_mig_instance(ordinal, &uuid);
		note_ordinal(device, ordinal);
	}
	by_ordinal[ordinal] = device;
	return device;
}

// Keep leaves the flags as they are, so the flag yield goes on standing for block if it did before.
static enum mode mode_in_force(const struct device *device) {
	enum mode mode = device->mode;
	return mode == MODE_KEEP ? device->last_mode : mode;
}

// named_mode replaces the default with what it comes to for one context.
static enum mode named_mode(enum mode mode, scheduling chosen) {
	if (mode != MODE_DEFAULT) return mode;
	return keeps_own_block(mode, chosen) ? MODE_KEEP : MODE_ADAPTIVE;
}

enum mode device_pause_mode(const struct device *device, scheduling chosen) {
	enum mode mode = device && real.redirected ? named_mode(mode_in_force(device), chosen) : MODE_KEEP;
	return mode_sleeps(mode) ? mode : MODE_KEEP;
}

struct device *device_for_unseen_waits(void) {
	struct device *chosen = NULL;
	for (int i = 0; i < MAX_DEVICES && devices[i]; i++) {
		struct device *device = devices[i];
		enum mode mode = mode_in_force(device);
		if (mode == MODE_YIELD || (mode == MODE_KEEP && device->primary_choice.bits == CU_CTX_SCHED_YIELD)) return NULL;
		if (!chosen && device->ordinal >= 0 && device_pause_mode(device, device->primary_choice.bits) != MODE_KEEP) chosen = device;
	}
	return chosen;
}

enum mode device_query_mode(const struct device *device) {
	enum mode mode = named_mode(mode_in_force(device), CU_CTX_SCHED_AUTO);
	return mode_sleeps(mode) ? mode : MODE_KEEP;
}

// scheduling_for returns the scheduling bits for any mode but keep. Without the pause, only the driver's
// own sleep is left. That can cost a quarter of a program's speed, so the default does not choose it.
static scheduling scheduling_for(enum mode mode, scheduling chosen) {
	switch (mode) {
	case MODE_AUTO: return CU_CTX_SCHED_AUTO;
	case MODE_SPIN: return CU_CTX_SCHED_SPIN;
	case MODE_YIELD: return CU_CTX_SCHED_YIELD;
	case MODE_DEFAULT: return real.redirected && !keeps_own_block(mode, chosen) ? CU_CTX_SCHED_YIELD : chosen;
	default: return real.redirected ? CU_CTX_SCHED_YIELD : CU_CTX_SCHED_BLOCKING_SYNC;
	}
}

static unsigned with_scheduling(unsigned flags, scheduling bits) { return (flags & ~(unsigned)CU_CTX_SCHED_MASK) | bits; }

unsigned device_flags(const struct device *device, scheduling chosen, unsigned flags) {
	enum mode mode = device ? device->mode : MODE_KEEP;
	bool two_at_once = __builtin_popcount(flags & CU_CTX_SCHED_MASK) > 1; // which are the driver's to refuse
	return mode == MODE_KEEP || two_at_once ? flags : with_scheduling(flags, scheduling_for(mode, chosen));
}

unsigned device_flags_shown(const struct device *device, struct choice *choice, enum reading reading, unsigned flags) {
	bool stands_for_block = (flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_YIELD && device_pause_mode(device, CU_CTX_SCHED_AUTO) != MODE_KEEP;
	if (!stands_for_block) return flags;
	if (reading > choice->reading) choice->reading = reading;
	return with_scheduling(flags, CU_CTX_SCHED_BLOCKING_SYNC);
}

// publish_mode shows the program's block only if all the device's contexts have it. The others can be switched.
static void publish_mode(const struct device *device) {
	if (device->ordinal < 0) return;
	scheduling chosen = device->primary_used ? device->primary_choice.bits : CU_CTX_SCHED_BLOCKING_SYNC;
	if (device->has_other_choice) chosen = CU_CTX_SCHED_AUTO;
	enum mode mode = mode_in_force(device);
	counters_page()->devices[device->ordinal].mode = (uint8_t)named_mode(mode, chosen);
	counters_page()->details[device->ordinal].traits = (keeps_own_block(mode, chosen) ? PROGRAM_CHOSE : 0) | (device->is_mig ? MIG_INSTANCE : 0);
}

void device_used(struct device *device, const struct choice *choice) {
	device->last_mode = mode_in_force(device);
	if (choice == &device->primary_choice) {
		device->primary_used = true;
	} else if (choice->bits != CU_CTX_SCHED_BLOCKING_SYNC) {
		device->has_other_choice = true;
	}
	counters_share();
	publish_mode(device);
	struct page *page = counters_page();
	for (size_t i = 0; i < sizeof device->uuid; i++) page->details[device->ordinal].uuid[i] = device->uuid.bytes[i];
	page->devices[device->ordinal].used = true;
}

void device_flags_written(struct device *device, const struct choice *choice) {
	device->last_mode = device->mode;
	device_used(device, choice);
}

CUresult cudactx_set_mode(const CUuuid *uuid, enum mode mode) {
	struct device *device = mode <= MODE_DEFAULT ? device_with(uuid, mode) : NULL;
	if (device) {
		device->mode = mode;
		publish_mode(device);
	}
	return CUDA_SUCCESS;
}

// Only the forking thread lives on in the child, so a lock may have lost its holder.
void devices_after_fork(void) {
	for (int i = 0; i < MAX_DEVICES && devices[i]; i++) pthread_rwlock_init(&devices[i]->flags_lock, NULL);
}
