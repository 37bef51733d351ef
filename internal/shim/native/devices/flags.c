#include "devices/flags.h"

#include <time.h>

// struct primary_state is what the driver says of a primary context.
struct primary_state {
	bool known;
	unsigned flags;
	int active;
};

static struct primary_state primary_state(const struct device *device) {
	struct primary_state state = {0};
	state.known = real.cuDevicePrimaryCtxGetState(device->ordinal, &state.flags, &state.active) == CUDA_SUCCESS;
	return state;
}

// The driver forgets the flags on a reset and on the last release. The program's choice goes with them.
static bool was_cleared(struct primary_state state) { return !state.active && (state.flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_AUTO; }

static unsigned wanted_flags(const struct device *device, struct primary_state state) {
	return device_flags(device, was_cleared(state) ? CU_CTX_SCHED_AUTO : device->primary_choice.bits, state.flags);
}

static void apply_primary_mode_locked(struct device *device) {
	struct primary_state state = primary_state(device);
	unsigned flags = wanted_flags(device, state);
	if (!state.known || flags == state.flags) return;
	if (was_cleared(state)) choice_start(&device->primary_choice, CU_CTX_SCHED_AUTO);
	CUresult result = real.cuDevicePrimaryCtxSetFlags_v2(device->ordinal, flags);
	if (result == CUDA_ERROR_NOT_SUPPORTED) real.cuDevicePrimaryCtxSetFlags(device->ordinal, flags);
}

// The lock's holder may never let go: the driver can block its write until this thread has gone
// on, or it is this very thread, in a profiler's callback. So the lock is taken only when there
// is something to write, and is waited for one second at most.
bool flags_prepare_primary(struct device *device) {
	struct primary_state state = primary_state(device);
	// The state does not show a block that the program has set by cuCtxSetFlags, nor the bits that came with it.
	if (!state.known || (state.active && keeps_own_block(device->mode, device->primary_choice.bits))) return true;
	if (wanted_flags(device, state) == state.flags) {
		if (was_cleared(state)) choice_start(&device->primary_choice, CU_CTX_SCHED_AUTO);
		return true;
	}
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	if (pthread_rwlock_timedwrlock(&device->flags_lock, &deadline) != 0) return false;
	apply_primary_mode_locked(device);
	pthread_rwlock_unlock(&device->flags_lock);
	return true;
}

static void apply_own_mode_locked(struct context *current) {
	unsigned flags = device_flags(current->device, current->choice.bits, current->flags);
	if (flags != current->flags && real.cuCtxSetFlags(flags) == CUDA_SUCCESS) current->flags = flags;
}

void flags_follow_mode(struct context *current) {
	struct device *device = current->device;
	if (current->mode == device->mode || pthread_rwlock_trywrlock(&device->flags_lock) != 0) return;
	current->mode = device->mode;
	if (current->type == PRIMARY) apply_primary_mode_locked(device);
	if (current->type == OWN) apply_own_mode_locked(current);
	device_used(device, context_choice(current));
	pthread_rwlock_unlock(&device->flags_lock);
}

// struct write is a write of flags by the program itself, while it is under way.
struct write {
	struct device *device;
	struct choice *choice;
	scheduling chosen;
	unsigned given; // the flags that the driver gets
	bool locked;    // false if this thread held the lock already: in a profiler's callback, during the shim's write
};

static struct write begin_write(struct device *device, struct choice *choice, unsigned flags) {
	bool locked = pthread_rwlock_rdlock(&device->flags_lock) == 0;
	scheduling chosen = choice_in(choice, device->mode, flags);
	return (struct write){device, choice, chosen, device_flags(device, chosen, flags), locked};
}

static CUresult end_write(struct write write, CUresult result) {
	if (result == CUDA_SUCCESS) {
		write.choice->bits = write.chosen;
		device_flags_written(write.device, write.choice);
	}
	if (write.locked) pthread_rwlock_unlock(&write.device->flags_lock);
	return result;
}

CUresult flags_write_current(struct context *current, unsigned flags) {
	struct write write = begin_write(current->device, context_choice(current), flags);
	CUresult result = real.cuCtxSetFlags(write.given);
	if (result == CUDA_SUCCESS) {
		current->flags = write.given;
		current->mode = write.device->mode;
	}
	return end_write(write, result);
}

CUresult flags_write_primary(CUresult (*original)(CUdevice, unsigned), struct device *device, unsigned flags) {
	struct write write = begin_write(device, &device->primary_choice, flags);
	return end_write(write, original(device->ordinal, write.given));
}
