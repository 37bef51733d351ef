// The calls through which a context gets its flags, or shows them. Each gives it the
// device's mode, over the program's own choice, and keeps the other bits.
#include "context.h"

// started follows a call that may have started a context, and returns its result.
static CUresult started(CUresult result, struct device *device) {
	if (result == CUDA_SUCCESS && device) device_used(device);
	return result;
}

// The driver forgets the flags on a reset and on the last release, and a retain follows both.
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal) {
	struct device *device = device_of(ordinal);
	bool has_mode = primary_apply_mode(device);
	CUresult result = real.cuDevicePrimaryCtxRetain(context, ordinal);
	if (result == CUDA_SUCCESS) context_note_primary(*context, device, has_mode);
	return started(result, device);
}

// A green context retains the primary one inside the driver, and has its flags.
CUresult cuGreenCtxCreate(CUgreenCtx *context, CUdevResourceDesc resources, CUdevice ordinal, unsigned flags) {
	struct device *device = device_of(ordinal);
	primary_apply_mode(device);
	return started(real.cuGreenCtxCreate(context, resources, ordinal, flags), device);
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice ordinal, unsigned flags) { return primary_set_flags(real.cuDevicePrimaryCtxSetFlags, ordinal, flags); }

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned flags) { return primary_set_flags(real.cuDevicePrimaryCtxSetFlags_v2, ordinal, flags); }

CUresult cuCtxSetFlags(unsigned flags) { return context_set_flags(flags); }

// created follows a call that makes a context of the program's own, and makes it current.
static CUresult created(CUresult result, const CUcontext *context, CUdevice ordinal, unsigned flags) {
	if (result != CUDA_SUCCESS) return result;
	context_note_own(*context, device_of(ordinal), flags);
	return started(result, current_device());
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice ordinal) {
	return created(real.cuCtxCreate_v2(context, device_flags(device_of(ordinal), flags), ordinal), context, ordinal, flags);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice ordinal) {
	return created(real.cuCtxCreate_v3(context, affinity, count, device_flags(device_of(ordinal), flags), ordinal), context, ordinal, flags);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice ordinal) {
	return created(real.cuCtxCreate_v4(context, parameters, device_flags(device_of(ordinal), flags), ordinal), context, ordinal, flags);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned *flags, int *active) {
	CUresult result = real.cuDevicePrimaryCtxGetState(ordinal, flags, active);
	if (result == CUDA_SUCCESS && flags) *flags = device_flags_shown(device_of(ordinal), *flags);
	return result;
}

CUresult cuCtxGetFlags(unsigned *flags) {
	const struct device *device = current_device();
	CUresult result = real.cuCtxGetFlags(flags);
	if (result == CUDA_SUCCESS) *flags = device_flags_shown(device, *flags);
	return result;
}
