package cuda

import "github.com/cudactx/cudactx/cuda/internal/abi"

// Stream is a raw CUstream, which is also a cudaStream_t. Whoever created it
// owns it. 0 is the null stream.
type Stream uintptr

// Like the null stream, these resolve through the thread's current context.
const (
	// StreamLegacy is the null stream by another name.
	StreamLegacy Stream = 1
	// StreamPerThread is a different stream on each OS thread.
	StreamPerThread Stream = 2
)

// StreamFlags are the flags of [Driver.StreamCreate].
type StreamFlags uint32

// StreamNonBlocking makes a stream that does not synchronize with the null stream.
const StreamNonBlocking StreamFlags = 1

// SyncPolicy is a stream's own way of waiting (CUsynchronizationPolicy).
type SyncPolicy uint32

// The sync policies. Their values differ from the context flags'.
const (
	SyncAuto  SyncPolicy = 1
	SyncSpin  SyncPolicy = 2
	SyncYield SyncPolicy = 3
	SyncBlock SyncPolicy = 4
)

// CaptureMode says which graph captures restrict a thread's calls.
type CaptureMode uint32

// The capture modes. A thread starts in CaptureGlobal, where querying any stream
// ruins a capture on any thread. In CaptureRelaxed it does not.
const (
	CaptureGlobal      CaptureMode = 0
	CaptureThreadLocal CaptureMode = 1
	CaptureRelaxed     CaptureMode = 2
)

// StreamCreate creates a stream in the current context. The caller owns it.
func (d *Driver) StreamCreate(flags StreamFlags) (Stream, error) {
	handle, err := d.create(abi.StreamCreate, uint32(flags))
	return Stream(handle), err
}

// StreamDestroy destroys a stream. Its queued work still runs.
func (d *Driver) StreamDestroy(stream Stream) error {
	return d.call(abi.StreamDestroy, noDevice, uintptr(stream))
}

// StreamFlags returns the flags that the stream was created with. It harms no capture.
func (d *Driver) StreamFlags(stream Stream) (StreamFlags, error) {
	frame := abi.GetFrame()
	defer frame.Free()
	err := d.callIn(frame, abi.StreamGetFlags, noDevice, uintptr(stream), frame.Slot(0))
	return *abi.At[StreamFlags](frame.Slot(0)), err
}

// StreamQuery reports whether the stream's work has finished. It ruins a capture
// on that stream.
func (d *Driver) StreamQuery(stream Stream) (done bool, err error) {
	return d.query(abi.StreamQuery, uintptr(stream))
}

// StreamSynchronize is the driver's own wait: it holds the thread, spinning or
// sleeping as the flags say, and cannot be cancelled.
func (d *Driver) StreamSynchronize(stream Stream) error {
	return d.call(abi.StreamSynchronize, noDevice, uintptr(stream))
}

// StreamIsCapturing reports whether a graph capture has begun on the stream and
// not ended. It harms no capture.
func (d *Driver) StreamIsCapturing(stream Stream) (bool, error) {
	frame := abi.GetFrame()
	defer frame.Free()
	err := d.callIn(frame, abi.StreamIsCapturing, noDevice, uintptr(stream), frame.Slot(0))
	return frame.Slots[0] != 0, err
}

// StreamWaitEvent makes the stream's later work wait for the event, on the GPU.
func (d *Driver) StreamWaitEvent(stream Stream, event Event) error {
	return d.call(abi.StreamWaitEvent, noDevice, uintptr(stream), uintptr(event), 0)
}

// StreamSetSyncPolicy overrides the context's mode for the driver's waits on one
// stream. Before CUDA 11 it is [ErrorNotSupported].
func (d *Driver) StreamSetSyncPolicy(stream Stream, policy SyncPolicy) error {
	frame := abi.GetFrame()
	defer frame.Free()
	*abi.At[SyncPolicy](frame.Slot(0)) = policy
	return d.callIn(frame, abi.StreamSetAttribute, noDevice, uintptr(stream), abi.StreamAttributeSyncPolicy, frame.Slot(0))
}

// ExchangeCaptureMode sets the thread's capture mode and returns the old one.
func (d *Driver) ExchangeCaptureMode(mode CaptureMode) (CaptureMode, error) {
	frame := abi.GetFrame()
	defer frame.Free()
	slot := abi.At[CaptureMode](frame.Slot(0))
	*slot = mode
	err := d.callIn(frame, abi.ThreadExchangeCaptureMode, noDevice, frame.Slot(0))
	return *slot, err
}
