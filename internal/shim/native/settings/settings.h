// What the shim was asked for. The text is that of Go's shim.Settings: words between commas, of which a later one
// beats an earlier one. It comes from the file "settings" beside a preloaded shim, and then from CUDACTX_SETTINGS.
// A bare mode in CUDACTX_SYNC beats both.
#pragma once

#include <stdint.h>

#include "driver/driver.h"
#include "settings/mode.h"

// struct settings is all that was asked for but the modes.
struct settings {
	_Atomic bool report, full_command;
	_Atomic bool flag_only;  // do not redirect the driver
	_Atomic uint8_t queries; // an enum queries, or 0
};
extern struct settings settings;

// settings_note_asked makes the shim read its settings. Every device then has the default, unless they say otherwise.
// Without it, as when a Go manager has loaded the shim, every device has keep.
void settings_note_asked(void);

// settings_note_preloaded does the same for the first stage, which expects the shim at this path.
void settings_note_preloaded(const char *shim_path);

// settings_read reads struct settings and the off switch, as a driver is joined.
void settings_read(void);

// settings_follow_environment reads everything at its first call, which is the first use of CUDA:
// scripts set variables after they have imported a library that loads the driver.
void settings_follow_environment(void);

// cudactx_has_read_modes returns 1 once that first call has come. A change to the environment then reaches only children.
EXPORT int cudactx_has_read_modes(void);

// settings_disabled says whether CUDACTX_DISABLE was true when it was read. After settings_ignore_off_switch,
// it is always false, and that variable only takes away the modes that were given.
bool settings_disabled(void);
void settings_ignore_off_switch(void);

// cudactx_given_mode returns the mode that a device starts with. With no UUID, it is that of devices which no rule names.
EXPORT enum mode cudactx_given_mode(const CUuuid *uuid, CUdevice ordinal);
