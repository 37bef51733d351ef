// The waits in the driver by device, for a Go manager's Stats. The page has them only by thread.
#pragma once

#include "base/clock.h"
#include "counters/page.h"
#include "devices/context.h"

// Each has a cache line to itself, since threads wait on different devices at once.
struct device_totals {
	_Alignas(CACHE_LINE) _Atomic int64_t waits;
	_Atomic nanoseconds asleep, polling;
};

// These two never return null: waits on an unknown device have totals that nobody reads.
struct device_totals *totals_of_ordinal(CUdevice ordinal);
struct device_totals *totals_of(const struct context *context);

// ADD_TOTAL takes relaxed order, since each total stands alone.
#define ADD_TOTAL(totals, total, amount) atomic_fetch_add_explicit(&(totals)->total, amount, memory_order_relaxed)

// add_time_in_driver is for a wait that the mode leaves to the driver, which spins unless its flag is block.
void add_time_in_driver(struct context *context, nanoseconds length);
