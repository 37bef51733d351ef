// Each device's mode, and the driver's flags that stand for it.
#pragma once

#include <pthread.h>

#include "devices/choice.h"
#include "settings/settings.h"

struct device {
	CUuuid uuid;
	_Atomic bool is_mig;          // known once the ordinal is
	_Atomic CUdevice ordinal;     // -1 until the program has named it
	_Atomic(enum mode) mode;      // the policy's, or what a Go manager in this process has set since
	_Atomic(enum mode) last_mode; // that was written into flags; under keep it stays in force
	struct choice primary_choice; // the program's, for the primary context and the green ones

	// These two decide what the page shows. The second is set by a context of the program's own that has not chosen block.
	_Atomic bool primary_used, has_other_choice;

	// flags_lock is held alone while the shim reads flags and writes them back, and shared during
	// the program's own writes, one of which would be lost if it came in between.
	pthread_rwlock_t flags_lock;
};

// device_of returns null if the driver knows no such device or has not been started, or if the shim is turned off.
struct device *device_of(CUdevice ordinal);

// devices_check_driver finds out, once, whether the driver's library only forwards to another.
void devices_check_driver(void);

// devices_forget_driver forgets the ordinals when the shim joins a driver, which may number its devices in another way than the last.
void devices_forget_driver(void);

// device_for_unseen_waits returns a device whose mode stands for a wait on an unknown one, or null to leave such
// a wait to the driver. The driver pauses only in modes that sleep and in yield, so a device that is to yield rules that out.
struct device *device_for_unseen_waits(void);

// device_query_mode returns block or adaptive if a loop of queries may sleep so, and else keep.
// That depends on no flag.
enum mode device_query_mode(const struct device *device);

// keeps_own_block says whether a context keeps the driver's sleep because the program chose that.
static inline bool keeps_own_block(enum mode mode, scheduling chosen) { return mode == MODE_DEFAULT && chosen == CU_CTX_SCHED_BLOCKING_SYNC; }

// The rest take the program's choice for the context in question. The next two accept a null device.

// device_pause_mode returns block or adaptive if the pause is to sleep so, and keep if the waiting is left to the driver.
enum mode device_pause_mode(const struct device *device, scheduling chosen);

// device_flags returns what to give the driver in the place of the program's flags. Only the
// scheduling bits differ.
unsigned device_flags(const struct device *device, scheduling chosen, unsigned flags);

// device_flags_shown returns what to show the program of the flags that the driver has, and notes the reading.
unsigned device_flags_shown(const struct device *device, struct choice *choice, enum reading reading, unsigned flags);

// device_used notes that a context has started on the device, and shows that on the page.
void device_used(struct device *device, const struct choice *choice);

// device_flags_written notes that the program has written flags. Under keep they are its own,
// and end whatever mode was still in force.
void device_flags_written(struct device *device, const struct choice *choice);

// cudactx_set_mode is how a manager changes a device's mode. It makes no driver call: the
// manager writes the primary context's flags, and other contexts follow when they next wait.
EXPORT CUresult cudactx_set_mode(const CUuuid *uuid, enum mode mode);

void devices_after_fork(void);
