// The contexts that the program uses. A pointer to one stays valid for ever, though after the
// context is destroyed it may come to stand for another.
#pragma once

#include "devices/device.h"

enum context_type {
	FOREIGN, // one that the shim did not see made, such as a green one, or has forgotten; its flags are left alone
	PRIMARY,
	OWN, // from cuCtxCreate
};

struct context {
	_Atomic(struct device *) device; // null only while the entry is first being filled
	_Atomic(enum context_type) type;
	_Atomic(enum mode) mode; // the mode that its flags stand for, or keep if that is not known

	// These two are of an OWN context. The flags that the driver was given are kept because it does not
	// read all of them back.
	_Atomic unsigned flags;
	struct choice choice;
};

// context_note returns the entry for a handle, filled afresh.
struct context *context_note(CUcontext handle, struct device *device, enum context_type type, enum mode mode);

void context_forget(CUcontext handle);

// context_find returns null for a context that has not been seen.
struct context *context_find(CUcontext handle);

// context_latest returns the context that was noted last, or null. It is the guess for a stream or
// event of unknown origin on a thread that has no context.
struct context *context_latest(void);

// context_for_unseen_waits returns a stand-in for the context of a library that took the driver's addresses
// before the shim came, and so passes through no wrapper. It returns null if there can be no such library, or its waits must not sleep.
struct context *context_for_unseen_waits(void);

struct choice *context_choice(struct context *context);

// These two return the device's modes, after what "cudactx set" or a trial has asked for, so they may also
// be spin. The context may be null.
enum mode context_pause_mode(struct context *context);
enum mode context_query_mode(const struct context *context);
