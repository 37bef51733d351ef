// Each device's mode, and the driver's flags that stand for it.
#pragma once

#include <pthread.h>

#include "page.h"
#include "settings.h"

struct device {
	CUuuid uuid;
	_Atomic CUdevice ordinal;     // -1 until the program has named it
	_Atomic(enum mode) mode;      // the policy's, or what a Go manager in this process has set since
	_Atomic(enum mode) last_mode; // that was written into flags; under keep it stays in force

	// busy_waiters counts the threads that wait for work that fills this device.
	_Atomic int busy_waiters;

	// flags_lock is held alone while the shim reads flags and writes them back, and shared during
	// the program's own writes, one of which would be lost if it came in between.
	pthread_rwlock_t flags_lock;
};

// device_of returns null if the driver knows no such device, or has not been started.
struct device *device_of(CUdevice ordinal);

// device_latest returns the one that device_used was last given, or null. It is the guess for a stream
// or event of unknown origin on a thread that has no context.
struct device *device_latest(void);

// enum pause_style is what the pause does in a device's waits.
enum pause_style {
	PAUSE_YIELDS, // it is the real sched_yield, and the waiting is left to the driver
	PAUSE_POLLS,  // it returns at once, since "cudactx set" has asked for spin
	PAUSE_BLOCKS, // it sleeps as the mode block does
	PAUSE_ADAPTS, // it sleeps or polls as the mode adaptive does
};

// device_pause_style is PAUSE_YIELDS for a null device.
enum pause_style device_pause_style(const struct device *device);

// device_flags returns what to give the driver in the place of the program's flags. Only the
// scheduling bits differ.
unsigned device_flags(const struct device *device, unsigned flags);

// device_used notes that a context has started on the device, and shows that on the page.
void device_used(struct device *device);

// device_flags_written notes that the program has written flags. Under keep they are its own,
// and end whatever mode was still in force.
void device_flags_written(struct device *device);

// device_flags_shown returns what to show the program of the flags that the driver has.
unsigned device_flags_shown(const struct device *device, unsigned flags);

// cudactx_set_mode is how a manager changes a device's mode. It makes no driver call: the
// manager writes the primary context's flags, and other contexts follow when they are next used.
EXPORT CUresult cudactx_set_mode(const CUuuid *uuid, enum mode mode);

void devices_after_fork(void);
