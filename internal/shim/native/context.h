// The contexts that the program uses: whose device each is, and every write of their flags.
#pragma once

#include "device.h"

// context_note_primary notes a context that has been retained. Without has_mode, it gets its
// device's mode when it is next used.
void context_note_primary(CUcontext handle, struct device *device, bool has_mode);

// context_note_own notes one that the program has created. Its flags are kept as the program
// gave them, because the driver does not read all of them back.
void context_note_own(CUcontext handle, struct device *device, unsigned flags);

void context_forget(CUcontext handle);

// context_switched follows a call that may have given the thread another context.
void context_switched(void);

// context_device returns null for a context that has not been seen.
struct device *context_device(CUcontext handle);

// current_device asks the driver for the thread's context, and returns its device, or null.
// If the device's mode has changed since the context got its flags, it gets new ones.
struct device *current_device(void);

// last_current_device is what current_device last returned on this thread. It makes no driver call.
struct device *last_current_device(void);

// These two make the program's own write of flags, with the device's mode in its scheduling bits.
CUresult context_set_flags(unsigned flags);
CUresult primary_set_flags(CUresult (*original)(CUdevice, unsigned), CUdevice ordinal, unsigned flags);

// primary_apply_mode gives a primary context its device's mode, if it lacks that. It returns
// false if it gave up waiting for another write of flags.
bool primary_apply_mode(struct device *device);
