// The contexts that the program uses: whose device each is, and which flags it has been given.
#pragma once

#include "device.h"

// These note a context that has got its flags. Those of the program's own contexts are kept
// as it asked for them, because the driver does not read all of them back.
void context_note_primary(CUcontext context, struct device *device);
void context_note_own(CUcontext context, struct device *device, unsigned flags);
void context_forget(CUcontext context);

// context_set_flags is cuCtxSetFlags, with the device's mode.
CUresult context_set_flags(unsigned flags);

// primary_apply_mode gives a primary context its device's mode, if it lacks that.
void primary_apply_mode(struct device *device);

// context_device returns null for a context that has not been seen.
struct device *context_device(CUcontext context);

// current_device asks the driver for the thread's context, and returns its device, or null.
// If the device's mode has changed since the context got its flags, it gets new ones.
struct device *current_device(void);

// last_current_device is what current_device last returned on this thread. It makes no driver call.
struct device *last_current_device(void);
