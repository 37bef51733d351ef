//go:build !cudactx_nodriver && ((linux && !android && (amd64 || arm64)) || (windows && amd64))

package cuda_test

// The real calling path, against a C library that checks its arguments.

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func start(t *testing.T) *cuda.Driver {
	runtime.LockOSThread()
	d := Must(cuda.Load())(t)
	Check(t, d.Init())
	return d
}

func TestDeviceCalls(t *testing.T) {
	WithLibrary(t, Good, func() {
		d := start(t)
		Equal(t, "file", filepath.Base(d.Path()), "driver.bin")
		Equal(t, "a second Load", Must(cuda.Load())(t), d)
		Equal(t, "version", Must(d.Version())(t).String(), "12.5")
		Equal(t, "count", Must(d.DeviceCount())(t), 2)
		Equal(t, "identity", Must(d.DeviceInfo(Must(d.Device(1))(t)))(t), cuda.DeviceInfo{
			Name: "C GPU 1", UUID: "GPU-10111213-1415-1617-1819-1a1b1c1d1e1f", PCIAddress: "0000:31:00.0",
			MemoryBytes: 80<<30 + 1, ComputeMajor: 8, ComputeMinor: 7, ComputeMode: cuda.ComputeExclusiveProcess, Integrated: true,
			NUMANode: -1, // the library lacks that attribute
		})
		Equal(t, "0 reaches 1", Must(d.DeviceCanAccessPeer(0, 1))(t), true)
		Equal(t, "1 reaches 0", Must(d.DeviceCanAccessPeer(1, 0))(t), false)
		WantError(t, ErrorOf(d.Device(1<<32)), cuda.ErrorInvalidDevice)
		WantText(t, fmt.Sprint(d.PrimaryCtxRelease(1)), "cuDevicePrimaryCtxRelease_v2 on device 1: CUDA_ERROR_INVALID_CONTEXT (201)")

		var sum uint64
		Check(t, Must(d.Func("cuFakeSum"))(t).Call(uintptr(unsafe.Pointer(&sum)), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10))
		Equal(t, "sum of squares", sum, 385)
		WantError(t, ErrorOf(d.Func("cuNoSuchThing")), cuda.ErrorNotSupported)
	})
}

func TestContextCalls(t *testing.T) {
	for _, variant := range []Variant{Good, Old} {
		t.Run(string(variant), func(t *testing.T) {
			WithLibrary(t, variant, func() {
				d := start(t)
				Check(t, d.PrimaryCtxSetFlags(1, 0x84))
				context := Must(d.PrimaryCtxRetain(1))(t)
				Equal(t, "handle", context, 0x7100000000000001)
				flags, active, err := d.PrimaryCtxState(1)
				Equal(t, "state", fmt.Sprint(flags, active, err), "132 true <nil>")
				Check(t, d.CtxPush(context))
				Equal(t, "current", Must(d.CtxCurrent())(t), context)
				Equal(t, "flags", Must(d.CtxFlags())(t), 0x8c)
				Check(t, d.CtxSynchronize())
				Check(t, d.CtxSetLimit(cuda.LimitMallocHeapSize, 5<<32))
				Check(t, d.CtxEnablePeerAccess(context))
				if id, err := d.CtxID(context); variant == Old {
					WantError(t, err, cuda.ErrorNotSupported)
				} else {
					Equal(t, "ID", id, 0x7100000000000101)
					Check(t, d.CtxRecordEvent(context, Must(d.EventCreate(cuda.EventDisableTiming))(t)))
				}
				Equal(t, "popped", Must(d.CtxPop())(t), context)
				Check(t, d.PrimaryCtxReset(1))
				Check(t, d.PrimaryCtxRelease(1))
			})
		})
	}
}

func TestStreamAndEventCalls(t *testing.T) {
	WithLibrary(t, Good, func() {
		d := start(t)
		stream, event := Must(d.StreamCreate(cuda.StreamNonBlocking))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		for i := 1; i <= 8; i++ { // the library is done at every eighth query
			Equal(t, "done at query "+strconv.Itoa(i), Must(d.StreamQuery(stream))(t), i == 8)
		}
		Equal(t, "event done", Must(d.EventQuery(event))(t), false)
		WantError(t, ErrorOf(d.EventQuery(0)), cuda.ErrorInvalidHandle)
		Equal(t, "capturing", Must(d.StreamIsCapturing(stream))(t), false)
		Equal(t, "capturing", Must(d.StreamIsCapturing(stream+1))(t), true)
		Equal(t, "old capture mode", Must(d.ExchangeCaptureMode(cuda.CaptureRelaxed))(t), cuda.CaptureGlobal)
		Equal(t, "old capture mode", Must(d.ExchangeCaptureMode(cuda.CaptureGlobal))(t), cuda.CaptureRelaxed)
		Check(t, d.StreamSetSyncPolicy(stream, cuda.SyncBlock))
		Equal(t, "event captured", Must(d.EventIsCaptured(event))(t), false)
		Equal(t, "other event captured", Must(d.EventIsCaptured(event+1))(t), true)
		Check(t, d.EventRecord(event, stream))
		Check(t, d.StreamWaitEvent(stream, event))
		Check(t, d.EventSynchronize(event))
		Check(t, d.StreamSynchronize(stream))
		Check(t, d.EventDestroy(event))
		Check(t, d.StreamDestroy(stream))
	})
}

func TestHotCallsDoNotAllocate(t *testing.T) {
	SkipUnlessAllocationsCount(t)
	WithLibrary(t, Good, func() {
		d := start(t)
		context, stream := Must(d.PrimaryCtxRetain(0))(t), Must(d.StreamCreate(cuda.StreamNonBlocking))(t)
		Equal(t, "allocations", testing.AllocsPerRun(100, func() {
			_ = d.CtxPush(context)
			_, _ = d.CtxID(context)
			_, _ = d.ExchangeCaptureMode(cuda.CaptureRelaxed)
			_, _ = d.StreamIsCapturing(stream)
			_, _ = d.StreamQuery(stream)
			_, _ = d.StreamCreate(cuda.StreamNonBlocking)
			event, _ := d.EventCreate(cuda.EventDisableTiming)
			_, _ = d.EventIsCaptured(event)
			_, _ = d.CtxPop()
		}), 0)
	})
}

func TestSetenvReachesTheDriver(t *testing.T) {
	WithLibrary(t, Good, func() {
		Must(cuda.Load())(t)
		t.Setenv("CUDA_VISIBLE_DEVICES", "0")
		Equal(t, "count", Must(start(t).DeviceCount())(t), 1)
	})
}

func TestNamedLibraryIsTheOnlyOneTried(t *testing.T) {
	WithLibrary(t, Good, func() {
		good := os.Getenv("CUDACTX_LIBRARY")
		dir := filepath.Dir(good)
		t.Chdir(dir)
		for name, kind := range map[string]error{
			filepath.Join(dir, "absent"):                         cuda.ErrNoDriver,
			Place(t, LibraryBytes(t, Stub), dir, "stub.bin"):     cuda.ErrNoDriver,
			Place(t, LibraryBytes(t, Incomplete), dir, "in.bin"): cuda.ErrDriverBroken,
			Place(t, []byte("text"), dir, "text.bin"):            cuda.ErrDriverBroken,
			"./driver.bin": cuda.ErrDriverBroken,
			"driver.bin":   cuda.ErrNoDriver,
		} {
			t.Setenv("CUDACTX_LIBRARY", name)
			_, err := cuda.Load()
			WantError(t, err, kind)
			WantText(t, fmt.Sprint(err), strconv.Quote(name))
		}
		Must(cuda.LoadLibrary(good))(t)              // the failures are not remembered
		t.Setenv("CUDACTX_LIBRARY", `"`+good+"\"\r") // as an env file leaves it
		Must(cuda.Load())(t)
	})
}
