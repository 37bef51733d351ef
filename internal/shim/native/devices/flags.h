// Every write of a context's flags, by the program or by the shim.
#pragma once

#include "devices/context.h"

// These two make the program's own write, with the device's mode in its scheduling bits.
CUresult flags_write_current(struct context *current, unsigned flags);
CUresult flags_write_primary(CUresult (*original)(CUdevice, unsigned), struct device *device, unsigned flags);

// flags_prepare_primary gives a primary context that is about to start its device's mode, if it
// lacks that. It returns false if it gave up waiting for another write of flags.
bool flags_prepare_primary(struct device *device);

// flags_follow_mode gives the current context its device's mode, if that has changed since it got
// its flags. If anybody is writing flags just now, that is left to a later call.
void flags_follow_mode(struct context *current);
