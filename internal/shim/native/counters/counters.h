// The process's page of counters, which page.h lays out.
#pragma once

#include "base/atomics.h"
#include "base/clock.h"
#include "counters/page.h"

// counters_share makes the page, once. Until then, and if that fails, the counters are in
// memory that only this process sees.
void counters_share(void);

// counters_page is valid until the next driver call, during which the program could fork.
struct page *counters_page(void);

// struct counters_start is the clocks at counters_share, from which the counters run. It is all zero before that.
struct counters_start {
	_Atomic nanoseconds wall, cpu;
};
const struct counters_start *counters_start(void);

// slot_number says which slot of the page is a thread's.
typedef unsigned slot_number;
enum { SHARED_SLOT = 0 };
slot_number counters_take_slot(void);
void counters_free_slot(slot_number number);

#define SLOT(number) (counters_page()->slots[number])

// COUNT adds to a counter in a thread's slot. Relaxed order is enough, since each stands alone. Only the
// shared slot needs an atomic addition, which would otherwise hold up every launch.
#define COUNT(number, counter, amount) \
	do { \
		__typeof__(SLOT(number).counter) *total = &SLOT(number).counter; \
		if ((number) == SHARED_SLOT) atomic_fetch_add_explicit(total, amount, memory_order_relaxed); \
		else STORE(*total, LOAD(*total) + (amount)); \
	} while (0)

void counters_after_fork(void);
