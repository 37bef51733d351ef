#include "devices/choice.h"

#include "driver/driver_types.h"

static bool is_written_back(const struct choice *earlier, unsigned flags) {
	if ((flags & CU_CTX_SCHED_MASK) != CU_CTX_SCHED_BLOCKING_SYNC) return false;
	if (earlier->reading == READ_ON_PURPOSE) return true;
	return earlier->reading == READ_IN_PASSING && flags != CU_CTX_SCHED_BLOCKING_SYNC;
}

// is_written_by_manager says whether the bits are those that a Go manager writes for the mode that it has just set.
static bool is_written_by_manager(enum mode mode, scheduling bits) {
	if (mode == MODE_YIELD) return bits == CU_CTX_SCHED_YIELD;
	return mode_sleeps(mode) && bits == CU_CTX_SCHED_BLOCKING_SYNC;
}

scheduling choice_in(const struct choice *earlier, enum mode mode, unsigned flags) {
	scheduling bits = flags & CU_CTX_SCHED_MASK;
	return is_written_back(earlier, flags) || is_written_by_manager(mode, bits) ? earlier->bits : bits;
}

void choice_start(struct choice *choice, scheduling bits) {
	choice->bits = bits;
	choice->reading = NOT_READ;
}
