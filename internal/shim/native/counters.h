// The process's page of counters, which page.h lays out.
#pragma once

#include "page.h"

// counters_share makes the page, once. Until then, and if that fails, the counters are in
// memory that only this process sees.
void counters_share(void);

// These two are valid until the next driver call, during which the program could fork.
struct page *counters_page(void);
struct slot *counters_slot(void); // the calling thread's

// COUNT adds to a counter of the thread's slot. Relaxed order will do, since each stands alone.
#define COUNT(counter, amount) atomic_fetch_add_explicit(&counters_slot()->counter, amount, memory_order_relaxed)

void counters_after_fork(void);
