// How the program itself asked a context to wait. The driver's flags no longer say, since the
// shim has put its own in their place.
#pragma once

#include <stdatomic.h>

#include "settings/mode.h"

// scheduling is the three bits of a context's flags that say how it waits.
typedef unsigned scheduling;

// The shim's flags read back as block. A program that reads them, and later writes what it read, thus
// seems to choose block, and taking its word would give it the driver's slow sleep. enum reading is how
// it has seen that block, by which such a write is told from a choice.
enum reading {
	NOT_READ,
	// From cuDevicePrimaryCtxGetState, which most programs call only to see whether the context is active.
	// A later block is the program's choice, unless it comes with other bits, which the program is adding.
	READ_IN_PASSING,
	// From cuCtxGetFlags. No later block is taken for a choice.
	READ_ON_PURPOSE,
};

struct choice {
	_Atomic scheduling bits;
	_Atomic(enum reading) reading;
};

// choice_in returns what the program chooses by writing these flags, while its device has this mode.
scheduling choice_in(const struct choice *earlier, enum mode mode, unsigned flags);

// choice_start sets the choice of a context that starts afresh.
void choice_start(struct choice *choice, scheduling bits);
