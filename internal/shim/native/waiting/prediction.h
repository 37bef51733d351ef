// How long work takes, learnt by what was launched.
#pragma once

#include "waiting/history.h"
#include "base/table.h"

// struct work is what was launched since the last wait.
struct work {
	table_key signature; // a hash of the launches
	table_key source;    // its stream or device, whose past waits stand in if the signature is new
	// Work that keeps the GPU busy ends a steady time after it began. When the host is the
	// slower side, it ends a steady time after it was all queued. Both are learnt.
	nanoseconds began_at, queued_at;
};

struct prediction {
	nanoseconds origin; // from which the window counts
	struct window window;
};

// These two never wait: while another thread uses the same past waits, they go on without them.
struct prediction predict(struct work work, nanoseconds now);
void learn(struct work work, struct span span); // the span is on the clock
