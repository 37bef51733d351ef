package cuda

import "github.com/cudactx/cudactx/cuda/internal/abi"

// Context is a raw CUcontext. Copying it shares no ownership: it is valid for as
// long as someone holds a retain on it.
type Context uintptr

// ContextFlags is a context's flag word. flags.Bits names its bits.
type ContextFlags uint32

// ContextID tells one life of a primary context from the next, which gets the
// same handle. It is never 0.
type ContextID uint64

// Limit is a per-context resource limit (CUlimit).
type Limit uint32

// The resource limits. All are in bytes, except the count of pending launches.
const (
	LimitStackSize             Limit = 0
	LimitPrintfFIFOSize        Limit = 1
	LimitMallocHeapSize        Limit = 2
	LimitPendingLaunchCount    Limit = 4
	LimitMaxL2FetchGranularity Limit = 5
	LimitPersistingL2CacheSize Limit = 6
)

// PrimaryCtxRetain activates the device's primary context if need be. The caller
// owns one retain, and gives it up with [Driver.PrimaryCtxRelease]. The context
// does not become current.
func (d *Driver) PrimaryCtxRetain(device Device) (Context, error) {
	context, err := get[Context](d, abi.PrimaryCtxRetain, device, uintptr(device))
	if failure := asError(err); failure != nil {
		d.explainRetain(failure)
	}
	return context, err
}

// PrimaryCtxRelease gives up one retain. The last one waits for work in flight,
// destroys the context and sets its flags back to 0.
func (d *Driver) PrimaryCtxRelease(device Device) error {
	return d.call(abi.PrimaryCtxRelease, device, uintptr(device))
}

// PrimaryCtxReset destroys the context under everyone who uses it and sets its
// flags back to 0. Retains still need releasing.
func (d *Driver) PrimaryCtxReset(device Device) error {
	return d.call(abi.PrimaryCtxReset, device, uintptr(device))
}

// PrimaryCtxSetFlags replaces the whole flag word. Before CUDA 11 it fails on an
// active context with [ErrorPrimaryContextActive].
func (d *Driver) PrimaryCtxSetFlags(device Device, flags ContextFlags) error {
	return d.call(abi.PrimaryCtxSetFlags, device, uintptr(device), uintptr(flags))
}

// PrimaryCtxState returns the flags and whether the context exists. It does not
// see a mode set with cuCtxSetFlags; [Driver.CtxFlags] does.
func (d *Driver) PrimaryCtxState(device Device) (flags ContextFlags, active bool, err error) {
	frame := abi.GetFrame()
	defer frame.Free()
	err = d.callIn(frame, abi.PrimaryCtxGetState, device, uintptr(device), frame.Slot(0), frame.Slot(1))
	return *abi.At[ContextFlags](frame.Slot(0)), frame.Slots[1] != 0, err
}

// CtxCurrent returns the thread's current context, or 0.
func (d *Driver) CtxCurrent() (Context, error) { return get[Context](d, abi.CtxGetCurrent, noDevice) }

// CtxPush makes a context current on the thread, on top of the one that was.
func (d *Driver) CtxPush(context Context) error {
	return d.call(abi.CtxPushCurrent, noDevice, uintptr(context))
}

// CtxPop undoes [Driver.CtxPush] and returns the context that was current.
func (d *Driver) CtxPop() (Context, error) { return get[Context](d, abi.CtxPopCurrent, noDevice) }

// CtxDevice returns the device of the thread's current context.
func (d *Driver) CtxDevice() (Device, error) { return get[Device](d, abi.CtxGetDevice, noDevice) }

// CtxFlags returns the flags in force on the current context. The driver adds
// 0x08, and leaves out 0x20 and 0x40.
func (d *Driver) CtxFlags() (ContextFlags, error) {
	return get[ContextFlags](d, abi.CtxGetFlags, noDevice)
}

// CtxID returns the ID of a context. Before CUDA 12 it is [ErrorNotSupported].
func (d *Driver) CtxID(context Context) (ContextID, error) {
	frame := abi.GetFrame()
	err := d.callIn(frame, abi.CtxGetID, noDevice, uintptr(context), frame.Slot(0))
	id := ContextID(frame.Slots[0])
	frame.Free()
	return id, err
}

// CtxSynchronize holds the thread until the current context's work has finished.
// It ruins every graph capture under way in that context.
func (d *Driver) CtxSynchronize() error { return d.call(abi.CtxSynchronize, noDevice) }

// CtxRecordEvent makes event stand for all the work queued in the context. It
// ruins every graph capture under way there. Before CUDA 12.5 it is
// [ErrorNotSupported].
func (d *Driver) CtxRecordEvent(context Context, event Event) error {
	return d.call(abi.CtxRecordEvent, noDevice, uintptr(context), uintptr(event))
}

// CtxSetLimit sets a resource limit on the current context.
func (d *Driver) CtxSetLimit(limit Limit, value uint64) error {
	return d.call(abi.CtxSetLimit, noDevice, uintptr(limit), uintptr(value))
}

// CtxEnablePeerAccess lets the current context address peer's memory, for as
// long as both exist.
func (d *Driver) CtxEnablePeerAccess(peer Context) error {
	return d.call(abi.CtxEnablePeerAccess, noDevice, uintptr(peer), 0)
}
