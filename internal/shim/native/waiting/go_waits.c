#include "waiting/go_waits.h"

#include <string.h>

#include "counters/requests.h"

int cudactx_unwrapped(const char *name, void **function) {
#define CALL(call) {#call, (void *)real.call}
	const struct {
		const char *name;
		void *function;
	} calls[] = {CALL(cuEventRecord), CALL(cuEventQuery), CALL(cuEventSynchronize), CALL(cuStreamQuery), CALL(cuStreamSynchronize)};
	for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
		if (strcmp(name, calls[i].name) != 0) continue;
		*function = calls[i].function;
		return 1;
	}
	return 0;
}

void go_waits_share_slot(void) {
	struct thread *t = known_thread();
	if (t) t->launch_slot = SHARED_SLOT;
}

static struct source source_in(CUcontext handle, enum wait_kind kind, void *target) {
	struct context *context = context_find(handle);
	if (kind == WAIT_STREAM) return stream_source(target ? target : CU_STREAM_LEGACY, context);
	return kind == WAIT_EVENT ? event_source(target, context) : context_source(handle, context);
}

enum mode cudactx_take_work(CUcontext context, enum wait_kind kind, void *handle, uint64_t signature_and_age[2]) {
	go_waits_share_slot();
	nanoseconds now = clock_now();
	struct work work = take_work(source_in(context, kind, handle), now);
	signature_and_age[0] = work.signature;
	signature_and_age[1] = work.began_at ? (uint64_t)max(now - work.began_at, 0) : 0;
	return requested_mode(MODE_KEEP);
}

// show_oldest keeps the start of Go's oldest wait on the page, in a slot of its own. Each long wait reports
// at least every tenth of a second, so the next oldest takes over soon after that one has ended.
static void show_oldest(nanoseconds waited, bool has_ended) {
	// Two reports of one wait give starts that differ by the time from Go's clock reading to ours.
	const nanoseconds same_start = 2 * MILLISECOND, silence = 300 * MILLISECOND;
	static _Atomic slot_number slot = SHARED_SLOT;
	if (has_ended && waited < same_start) return; // as most waits do, before their first report
	if (slot == SHARED_SLOT) slot = counters_take_slot();
	nanoseconds now = clock_now(), since = now - waited, shown = LOAD(SLOT(slot).waiting_since);
	bool an_older_goes_on = shown && shown < since - same_start && now - LOAD(SLOT(slot).looked_at) < silence;
	if (an_older_goes_on) return;
	STORE(SLOT(slot).waiting_since, has_ended ? 0 : since);
	STORE(SLOT(slot).looked_at, now);
}

void cudactx_count_wait(enum wait_kind kind, nanoseconds asleep, nanoseconds polling, nanoseconds waited, int has_ended) {
	if ((unsigned)kind >= WAIT_KINDS) return;
	counters_share();
	COUNT(SHARED_SLOT, waits[kind], has_ended != 0);
	COUNT(SHARED_SLOT, asleep[kind], asleep);
	COUNT(SHARED_SLOT, polling[kind], polling);
	show_oldest(waited, has_ended);
}

enum mode cudactx_request(void) {
	enum mode requested = LOAD(counters_page()->requested_mode);
	return requested == MODE_SPIN || mode_sleeps(requested) ? requested : MODE_KEEP;
}

void cudactx_end_request(void) { STORE(counters_page()->requested_mode, MODE_KEEP); }

void cudactx_device_totals(CUdevice ordinal, int64_t totals[3]) {
	const struct device_totals *device = totals_of_ordinal(ordinal);
	totals[0] = LOAD(device->waits);
	totals[1] = LOAD(device->asleep);
	totals[2] = LOAD(device->polling);
}
