// The pause, which the driver calls between two looks at unfinished work.
#pragma once

#include "waiting/thread.h"

// pause_between_looks takes the place of sched_yield in the driver. It makes no driver call,
// and waits for no lock of the shim's.
int pause_between_looks(void);

// pause_once is the pause of a thread that has a wait, in a mode that context_pause_mode gives.
// It returns whether it slept.
bool pause_once(struct thread *t, enum mode mode, nanoseconds now);
