// What a Go manager's own waits use of the shim. They do their own querying and sleeping, but only the shim
// knows what was launched, and has the page that "cudactx ps", "set" and a trial use.
//
// Programs meet the shims of other releases, so these functions and their values must stay as they are.
// Package control calls them. A kind is WAIT_STREAM, WAIT_EVENT or WAIT_CONTEXT.
#pragma once

#include "waiting/thread.h"

// cudactx_unwrapped writes the driver's own function for one of the calls that Go's waits make, or returns 0.
// Through that, Go's markers and queries do not pass for a program's launches and loops of queries.
EXPORT int cudactx_unwrapped(const char *name, void **function);

// cudactx_take_work starts the next work of a stream, an event or the context afresh. It writes the signature of
// what was launched, and the nanoseconds since the first launch or else 0. It returns the mode that
// "cudactx set" or a trial asks for, or keep.
EXPORT enum mode cudactx_take_work(CUcontext context, enum wait_kind kind, void *handle, uint64_t signature_and_age[2]);

// cudactx_count_wait adds a stretch of a wait to the page. waited is the whole wait's length so far.
EXPORT void cudactx_count_wait(enum wait_kind kind, nanoseconds asleep, nanoseconds polling, nanoseconds waited, int has_ended);

// cudactx_request returns the mode that "cudactx set" has asked for, or keep. cudactx_end_request takes that back.
EXPORT enum mode cudactx_request(void);
EXPORT void cudactx_end_request(void);

// cudactx_device_totals writes the number of waits in the driver on a device, and their nanoseconds asleep and polling.
EXPORT void cudactx_device_totals(CUdevice ordinal, int64_t totals[3]);

// go_waits_share_slot has the calling thread's launches counted where Go's waits are, in the shared slot. Goroutines
// move from thread to thread, and more so when they sleep. A trial would take that for threads whose speed changes.
void go_waits_share_slot(void);
