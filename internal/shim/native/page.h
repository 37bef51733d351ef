// The page of counters that a process shares with "cudactx ps", "set" and "bench". It is a
// sealed memfd named PAGE_NAME, which they find in /proc/PID/fd. Go's package
// internal/shim/counters mirrors this layout; any change to it needs a new PAGE_VERSION.
//
// Whoever can open the page can write anything into it. So the process reads only
// requested_mode from it, apart from the figures that its own report prints.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PAGE_NAME "cudactx-counters"
#define PAGE_MAGIC "cudactx/counter"
enum { PAGE_VERSION = 1, MAX_DEVICES = 256, PAGE_SLOTS = 256, CACHE_LINE = 64 };

enum wait_kind {
	WAIT_STREAM,
	WAIT_EVENT,
	WAIT_CONTEXT,
	WAIT_COPY,
	WAIT_FULL_QUEUE,
	WAIT_OTHER, // in a call that the shim does not wrap, such as a free or a module load
	WAIT_KINDS
};

// struct slot is the running totals of one thread. Threads take slots in turn, so they share
// one only after PAGE_SLOTS have come. Times are nanoseconds.
struct slot {
	_Alignas(CACHE_LINE) _Atomic uint64_t waits[WAIT_KINDS];
	// The pause adds to these two as a wait goes on, so that a long wait shows before it ends.
	// The CPU time that falling asleep and waking take is in neither.
	_Atomic int64_t asleep[WAIT_KINDS], polling[WAIT_KINDS];
	// The program's own calls of cuStreamQuery and cuEventQuery that found work unfinished.
	_Atomic uint64_t queries;
	// in_driver is the time in finished waits on devices whose mode leaves the waiting to the
	// driver, which may spin or sleep. in_driver_since is when the current one began, on
	// CLOCK_MONOTONIC_COARSE, or 0.
	_Atomic int64_t in_driver, in_driver_since;
};

// struct page_device is one device, by the ordinal that the process knows it by.
struct page_device {
	_Atomic uint8_t used; // 1 once the process has given it a context or flags
	_Atomic uint8_t mode; // an enum mode: the policy's, or a manager's later choice
};

struct page {
	char magic[16];   // PAGE_MAGIC, written before the descriptor can be seen to have a size
	uint32_t version; // PAGE_VERSION; the two fields so far stay where they are in every version
	// redirected is 1 if the driver calls the pause. With 0, block and adaptive set the driver's
	// blocking flag and do nothing more.
	uint8_t redirected;
	// requested_mode is written by "cudactx set". MODE_SPIN, MODE_BLOCK or MODE_ADAPTIVE replaces
	// the mode of every device whose own is block or adaptive. Any other value asks for nothing.
	_Atomic uint8_t requested_mode;
	struct page_device devices[MAX_DEVICES];
	struct slot slots[PAGE_SLOTS];
};
