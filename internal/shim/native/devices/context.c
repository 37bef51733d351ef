#include "devices/context.h"

#include "base/table.h"
#include "counters/page.h"
#include "counters/requests.h"

enum { MAX_CONTEXTS = 1024 };

static _Atomic table_key keys[MAX_CONTEXTS];
static struct context contexts[MAX_CONTEXTS];
static _Atomic(struct context *) latest;

struct context *context_note(CUcontext handle, struct device *device, enum context_type type, enum mode mode) {
	struct context *context = &contexts[table_add(keys, MAX_CONTEXTS, (uintptr_t)handle)];
	context->mode = mode;
	context->type = type;
	context->device = device;
	latest = context;
	return context;
}

void context_forget(CUcontext handle) { table_remove(keys, MAX_CONTEXTS, (uintptr_t)handle); }

struct context *context_find(CUcontext handle) {
	int index = table_find(keys, MAX_CONTEXTS, (uintptr_t)handle);
	return index >= 0 && contexts[index].device ? &contexts[index] : NULL;
}

struct context *context_latest(void) { return latest; }

struct context *context_for_unseen_waits(void) {
	static struct context by_ordinal[MAX_DEVICES]; // each is FOREIGN
	struct device *device = real.may_be_bypassed ? device_for_unseen_waits() : NULL;
	if (!device) return NULL;
	struct context *context = &by_ordinal[device->ordinal];
	context->device = device;
	return context;
}

struct choice *context_choice(struct context *context) { return context->type == OWN ? &context->choice : &context->device->primary_choice; }

static enum mode after_requests(enum mode own) { return own == MODE_KEEP ? own : requested_mode(own); }

enum mode context_pause_mode(struct context *context) {
	return context ? after_requests(device_pause_mode(context->device, context_choice(context)->bits)) : MODE_KEEP;
}

enum mode context_query_mode(const struct context *context) { return context ? after_requests(device_query_mode(context->device)) : MODE_KEEP; }
