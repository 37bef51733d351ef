// The page of counters that a process shares with "cudactx ps", "set", "export" and "bench". It is
// a sealed memfd named PAGE_NAME, which they find in /proc/PID/fd. Go's package
// internal/shim/counters mirrors this layout. The command reads only pages of its own size and
// PAGE_VERSION, so a change that moves a field or gives it another meaning needs a new version.
//
// Whoever can open the page can write anything into it. So the process reads only the two requests
// and the trial from it, apart from the figures that its own report prints.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "../settings/mode.h" // by this path, so that test programs need no -I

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

// enum trial is what "cudactx bench --pid" asks for during one of its periods.
enum trial { NO_TRIAL, TRIAL_SPIN, TRIAL_QUERIES_SLEEP };

// A trial's request runs out by itself, within MAX_TRIAL_MS, in case the command is killed.
enum { TRIAL_BITS = 8, MAX_TRIAL_MS = 1500 };

// A wait whose latest look is older than this has ended without notice. No sleep is nearly as long.
enum { MAX_SILENCE_MS = 1000 };

// struct slot is the running totals of one thread, and of those that had the slot before it.
// Threads that find none free share the first. Times are nanoseconds.
struct slot {
	_Alignas(CACHE_LINE) _Atomic uint64_t waits[WAIT_KINDS];
	// The pause adds to these two as a wait goes on, so that a long wait shows before it ends.
	// The CPU time that falling asleep and waking take is in neither.
	_Atomic int64_t asleep[WAIT_KINDS], polling[WAIT_KINDS];
	// The program's own calls of cuStreamQuery and cuEventQuery that found work unfinished. A loop
	// of them that sleeps is also a wait for its stream or event.
	_Atomic uint64_t queries;
	// in_driver is the time in waits on devices whose mode leaves the waiting to the
	// driver, which may spin or sleep. in_driver_since is when one began that is not in that
	// sum yet, on CLOCK_MONOTONIC_COARSE, or 0.
	_Atomic int64_t in_driver, in_driver_since;
	// launches counts kernels, graphs, copies and recorded events. It is a trial's measure of speed.
	_Atomic uint64_t launches;
	// These two are the start, or 0, and a recent look of any other wait that is under way, on CLOCK_MONOTONIC.
	_Atomic int64_t waiting_since, looked_at;
};

// struct page_device is one device, by the ordinal that the process knows it by.
struct page_device {
	_Atomic uint8_t used; // 1 once the process has given it a context or flags
	_Atomic uint8_t mode; // an enum mode: the policy's, or a manager's later choice
};

// enum device_trait has the bits of a device's traits.
enum device_trait {
	PROGRAM_CHOSE = 1, // the default has left it to the driver's block, which the program asked for
	MIG_INSTANCE = 2,
};

// struct device_details says which device an ordinal stands for.
struct device_details {
	_Atomic char uuid[16];
	_Atomic uint8_t traits;
};

struct page {
	char magic[16];   // PAGE_MAGIC, written before the descriptor can be seen to have a size
	uint32_t version; // PAGE_VERSION; the two fields so far stay where they are in every version
	// redirected is 1 if the driver calls the pause. With 0, block and adaptive set the driver's
	// blocking flag and do nothing more, and the default does nothing.
	uint8_t redirected;
	// requested_mode is written by "cudactx set". MODE_SPIN, MODE_BLOCK or MODE_ADAPTIVE replaces
	// the mode of every device whose own is block or adaptive. Any other value asks for nothing.
	_Atomic uint8_t requested_mode;
	struct page_device devices[MAX_DEVICES];
	_Atomic uint8_t forwards;                       // 1 if the driver's library only forwards to another
	_Atomic uint8_t own_queries, requested_queries; // an enum queries each; "cudactx set" writes the second, which wins
	// trial has an enum trial in its lowest TRIAL_BITS. Above them is when that runs out, in
	// milliseconds on CLOCK_REALTIME.
	_Atomic uint64_t trial;
	struct slot slots[PAGE_SLOTS];
	struct device_details details[MAX_DEVICES];
};
