#include "waiting/totals.h"

struct device_totals *totals_of_ordinal(CUdevice ordinal) {
	static struct device_totals by_ordinal[MAX_DEVICES], unknown;
	return ordinal >= 0 && ordinal < MAX_DEVICES ? &by_ordinal[ordinal] : &unknown;
}

struct device_totals *totals_of(const struct context *context) { return totals_of_ordinal(context ? context->device->ordinal : -1); }

void add_time_in_driver(struct context *context, nanoseconds length) {
	if (!context) return;
	scheduling chosen = context_choice(context)->bits;
	if (device_flags(context->device, chosen, chosen) == CU_CTX_SCHED_BLOCKING_SYNC) {
		ADD_TOTAL(totals_of(context), asleep, length);
	} else {
		ADD_TOTAL(totals_of(context), polling, length);
	}
}
