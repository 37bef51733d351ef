package cudatest_test

// The conformance suite. Every test in this file runs on the simulator and on a
// real GPU, so the two cannot drift apart. Where they disagree, the GPU is right.

import (
	"fmt"
	"regexp"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// running is long enough that work is still running at the next statement.
const running = 300 * time.Millisecond

func wantState(t *testing.T, d *cuda.Driver, flags cuda.ContextFlags, active bool) {
	t.Helper()
	gotFlags, gotActive, err := d.PrimaryCtxState(0)
	if gotFlags != flags || gotActive != active || err != nil {
		t.Errorf("flags %#x, active %v, %v; want %#x, %v", gotFlags, gotActive, err, flags, active)
	}
}

// enter retains device 0 and makes it current until the test ends.
func enter(t *testing.T, d *cuda.Driver) cuda.Context {
	runtime.LockOSThread()
	context := Must(d.PrimaryCtxRetain(0))(t)
	Check(t, d.CtxPush(context))
	t.Cleanup(func() {
		defer runtime.UnlockOSThread()
		Equal(t, "popped context", Must(d.CtxPop())(t), context)
		Check(t, d.PrimaryCtxRelease(0))
	})
	return context
}

func TestIdentity(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		info := Must(d.DeviceInfo(Must(d.Device(0))(t)))(t)
		t.Logf("%s, CUDA %s: %+v", d.Path(), Must(d.Version())(t), info)
		if !regexp.MustCompile(`^(GPU|MIG)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString(info.UUID) ||
			!regexp.MustCompile(`^[0-9A-F]{4}:[0-9A-F]{2}:[0-9A-F]{2}\.\d$`).MatchString(info.PCIAddress) ||
			info.Name == "" || info.MemoryBytes < 1<<30 || info.ComputeMajor < 3 || info.Multiprocessors < 1 || info.NUMANode < -1 {
			t.Errorf("the identity is malformed: %+v", info)
		}
		count := Must(d.DeviceCount())(t)
		WantError(t, ErrorOf(d.Device(count)), cuda.ErrorInvalidDevice)
		WantError(t, ErrorOf(d.PrimaryCtxRetain(cuda.Device(count))), cuda.ErrorInvalidDevice)
		Equal(t, "is its own peer", Must(d.DeviceCanAccessPeer(0, 0))(t), false)
		wantState(t, d, 0, false)
	})
}

func TestFlagValues(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		for _, flags := range []cuda.ContextFlags{1, 2, 0x10, 0x20, 0x40, 0x80, 4} {
			Check(t, d.PrimaryCtxSetFlags(0, flags))
			wantState(t, d, flags, false)
		}
		for _, flags := range []cuda.ContextFlags{3, 5, 6, 7, 8, 12, 0x100} {
			WantError(t, d.PrimaryCtxSetFlags(0, flags), cuda.ErrorInvalidValue)
		}
		wantState(t, d, 4, false)
	})
}

func TestFlagsOfAnActiveContext(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		Check(t, d.PrimaryCtxSetFlags(0, 4))
		enter(t, d)
		wantState(t, d, 4, true)
		Equal(t, "flags in force", Must(d.CtxFlags())(t), 12)
		WantError(t, Must(d.Func("cuDevicePrimaryCtxSetFlags"))(t).Call(0, 1), cuda.ErrorPrimaryContextActive)

		SetCurrentFlags(t, d, 0x91)
		wantState(t, d, 0x84, true)
		Equal(t, "after cuCtxSetFlags", Must(d.CtxFlags())(t), 0x99)
		Check(t, d.PrimaryCtxSetFlags(0, 4))
		Equal(t, "after setting the old value again", Must(d.CtxFlags())(t), 12)
	})
}

func TestLastReleaseForgetsTheFlags(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		Check(t, d.PrimaryCtxSetFlags(0, 4))
		context := Must(d.PrimaryCtxRetain(0))(t)
		id := Must(d.CtxID(context))(t)
		Equal(t, "current after retain", Must(d.CtxCurrent())(t), 0)
		Equal(t, "second handle", Must(d.PrimaryCtxRetain(0))(t), context)
		Check(t, d.PrimaryCtxRelease(0))
		wantState(t, d, 4, true)
		Check(t, d.PrimaryCtxRelease(0))
		wantState(t, d, 0, false)
		WantError(t, d.PrimaryCtxRelease(0), cuda.ErrorInvalidContext)
		Check(t, Must(d.Func("cuDevicePrimaryCtxRelease"))(t).Call(0))

		Equal(t, "handle of the next life", enter(t, d), context)
		NotEqual(t, "the new ID", Must(d.CtxID(context))(t), id)
	})
}

func TestResetKeepsTheRetainCount(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		Check(t, d.PrimaryCtxSetFlags(0, 4))
		context := enter(t, d)
		Check(t, d.PrimaryCtxReset(0))
		wantState(t, d, 0, false)
		WantError(t, ErrorOf(d.CtxID(context)), cuda.ErrorContextIsDestroyed)
		WantError(t, ErrorOf(d.StreamQuery(0)), cuda.ErrorContextIsDestroyed)
		Equal(t, "handle after reset", Must(d.PrimaryCtxRetain(0))(t), context)
		Check(t, d.PrimaryCtxRelease(0))
		wantState(t, d, 0, true)
	})
}

// Before CUDA 12, this is how one life of a context is told from the next.
func TestBufferIDGoesWithTheContext(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		allocate := func() (address uintptr) {
			Check(t, Must(d.Func("cuMemAlloc_v2"))(t).Call(uintptr(unsafe.Pointer(&address)), 1))
			return address
		}
		bufferID := func(address uintptr) (id uint64, err error) {
			const attribute = 7 // CU_POINTER_ATTRIBUTE_BUFFER_ID
			err = Must(d.Func("cuPointerGetAttribute"))(t).Call(uintptr(unsafe.Pointer(&id)), attribute, address)
			return id, err
		}
		WantError(t, ErrorOf(bufferID(0)), cuda.ErrorInvalidValue)
		old := allocate()
		oldID := Must(bufferID(old))(t)
		Equal(t, "the ID when asked again", Must(bufferID(old))(t), oldID)

		Check(t, d.PrimaryCtxReset(0))
		Must(d.PrimaryCtxRetain(0))(t)
		WantError(t, ErrorOf(bufferID(old)), cuda.ErrorInvalidValue)
		fresh := allocate()
		NotEqual(t, "the new ID", Must(bufferID(fresh))(t), oldID)
		Check(t, Must(d.Func("cuMemFree_v2"))(t).Call(fresh))
		WantError(t, ErrorOf(bufferID(fresh)), cuda.ErrorInvalidValue)
		Check(t, d.PrimaryCtxRelease(0))
	})
}

func TestFreeMemoryFollowsAllocations(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		const size = 1 << 30
		getInfo, allocate := Must(d.Func("cuMemGetInfo_v2"))(t), Must(d.Func("cuMemAlloc_v2"))(t)
		var free, total uint64
		read := func() error { return getInfo.Call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total))) }
		WantError(t, read(), cuda.ErrorInvalidContext)

		enter(t, d)
		Check(t, read())
		Equal(t, "total", total, Must(d.DeviceInfo(0))(t).MemoryBytes)
		before := free
		var address uintptr
		WantError(t, allocate.Call(uintptr(unsafe.Pointer(&address)), uintptr(2*total)), cuda.ErrorOutOfMemory)
		Check(t, allocate.Call(uintptr(unsafe.Pointer(&address)), size))
		Check(t, read())
		if free > before-size {
			t.Errorf("%d bytes were free, and %d are after allocating %d", before, free, size)
		}
	})
}

func TestPrintfFixesItsLimitForTheContextsLife(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		const size = 4 << 20
		enter(t, d)
		queue := Must(Must(kernel.Load(d))(t).NewQueue())(t)
		Check(t, d.CtxSetLimit(cuda.LimitPrintfFIFOSize, size))
		Check(t, queue.Print())
		Check(t, d.StreamSynchronize(queue.Stream))
		WantError(t, d.CtxSetLimit(cuda.LimitPrintfFIFOSize, size), cuda.ErrorInvalidValue)
		WantError(t, d.CtxSetLimit(cuda.LimitPrintfFIFOSize, 2*size), cuda.ErrorInvalidValue)
		Check(t, d.CtxSetLimit(cuda.LimitStackSize, 2048))

		Check(t, d.PrimaryCtxReset(0))
		Must(d.PrimaryCtxRetain(0))(t)
		Check(t, d.CtxSetLimit(cuda.LimitPrintfFIFOSize, size))
		Check(t, d.PrimaryCtxRelease(0))
	})
}

func TestCurrentContextBelongsToTheThread(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		context := enter(t, d)
		stream := Must(d.StreamCreate(0))(t)
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			current, _ := d.CtxCurrent()
			Equal(t, "current on another thread", current, 0)
			WantError(t, ErrorOf(d.CtxPop()), cuda.ErrorInvalidContext)
			WantError(t, ErrorOf(d.StreamQuery(0)), cuda.ErrorInvalidContext)
			WantError(t, ErrorOf(d.EventCreate(0)), cuda.ErrorInvalidContext)
			WantError(t, d.CtxSynchronize(), cuda.ErrorInvalidContext)
			Equal(t, "waiting on an explicit stream", d.StreamSynchronize(stream), nil)
		}()
		<-done
		Equal(t, "current here", Must(d.CtxCurrent())(t), context)
		Check(t, d.CtxSetLimit(cuda.LimitStackSize, 2048))
		WantError(t, d.CtxSetLimit(99, 1), cuda.ErrorInvalidValue)
		WantError(t, d.CtxEnablePeerAccess(context), cuda.ErrorPeerAccessUnsupported)
	})
}

func TestWorkOnStreamsAndEvents(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		context := enter(t, d)
		queue := Must(Must(kernel.Load(d))(t).NewQueue())(t)
		follower := Must(d.StreamCreate(cuda.StreamNonBlocking))(t)
		event, everything := Must(d.EventCreate(0))(t), Must(d.EventCreate(cuda.EventBlockingSync))(t)
		Equal(t, "an event never recorded is done", Must(d.EventQuery(event))(t), true)
		Equal(t, "an event never recorded is captured", Must(d.EventIsCaptured(event))(t), false)
		Check(t, d.StreamSetSyncPolicy(queue.Stream, cuda.SyncBlock))

		Check(t, queue.Busy(running))
		Check(t, d.EventRecord(event, queue.Stream))
		Check(t, d.CtxRecordEvent(context, everything))
		Check(t, d.StreamWaitEvent(follower, event))
		wantDone := func(want bool) {
			t.Helper()
			Equal(t, "stream done", Must(d.StreamQuery(queue.Stream))(t), want)
			Equal(t, "event done", Must(d.EventQuery(event))(t), want)
			Equal(t, "context event done", Must(d.EventQuery(everything))(t), want)
			Equal(t, "following stream done", Must(d.StreamQuery(follower))(t), want)
			Equal(t, "null stream done", Must(d.StreamQuery(0))(t), true)
			Equal(t, "event captured", Must(d.EventIsCaptured(event))(t), false)
		}
		wantDone(false)
		Check(t, d.EventSynchronize(everything))
		Check(t, d.CtxSynchronize())
		wantDone(true)
		Check(t, d.EventDestroy(event))
		Check(t, d.StreamDestroy(follower))
	})
}

func TestWhatIsQueuedOutlivesItsStream(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		queue := Must(Must(kernel.Load(d))(t).NewQueue())(t)
		follower, idle := Must(d.StreamCreate(cuda.StreamNonBlocking))(t), Must(d.StreamCreate(cuda.StreamNonBlocking))(t)
		event, copied := Must(d.EventCreate(0))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		Check(t, queue.Busy(running))
		Check(t, d.EventRecord(event, queue.Stream))
		Check(t, d.StreamWaitEvent(follower, event))
		Check(t, d.EventRecord(copied, follower))
		Check(t, d.StreamDestroy(follower))
		Check(t, d.EventRecord(event, idle))
		Check(t, d.EventSynchronize(event))
		Equal(t, "the copy is done", Must(d.EventQuery(copied))(t), false)
		Check(t, d.EventSynchronize(copied))
		Equal(t, "the work is done", Must(d.StreamQuery(queue.Stream))(t), true)
		Equal(t, "the copy is done", Must(d.EventQuery(copied))(t), true)
	})
}

func TestWhatTheGPUSignalsHoldsAHardwareQueue(t *testing.T) {
	t.Setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1")
	OnBothInChildWithFakeClock(t, func(t *testing.T, machine string) {
		d := Driver(t, machine)
		enter(t, d)
		module := Must(kernel.Load(d))(t)
		long, short := Must(module.NewQueue())(t), Must(module.NewQueue())(t)
		for flags, holds := range map[cuda.EventFlags]bool{
			cuda.EventDisableTiming: false, 0: true, cuda.EventDisableTiming | cuda.EventBlockingSync: true,
		} {
			event := Must(d.EventCreate(flags))(t)
			Check(t, long.Busy(running))
			Check(t, d.EventRecord(event, long.Stream))
			Check(t, short.Busy(0))
			Check(t, d.StreamSynchronize(short.Stream))
			Equal(t, fmt.Sprint("the short kernel waited for an event with flags ", flags), Must(d.EventQuery(event))(t), holds)
			Check(t, d.CtxSynchronize())
		}
	})
}

func TestNullStreamIncludesBlockingStreams(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		blocking := Must(kernel.Load(d))(t).On(Must(d.StreamCreate(0))(t))
		Check(t, blocking.Busy(running))
		Equal(t, "null stream done", Must(d.StreamQuery(0))(t), false)
		Check(t, d.StreamSynchronize(cuda.StreamLegacy))
		Equal(t, "blocking stream done", Must(d.StreamQuery(blocking.Stream))(t), true)
	})
}

func TestARecordFollowsTheNullStreamsRules(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		module, event := Must(kernel.Load(d))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		first, second := module.On(Must(d.StreamCreate(0))(t)), module.On(Must(d.StreamCreate(0))(t))
		Check(t, first.Busy(running/10))
		Check(t, module.On(0).Busy(running))
		Check(t, d.StreamSynchronize(first.Stream))
		Equal(t, "the driver's wait included the null stream", Must(d.StreamQuery(0))(t), false)
		Check(t, d.EventRecord(event, first.Stream))
		Check(t, d.EventSynchronize(event))
		Equal(t, "an event on a blocking stream included the null stream", Must(d.StreamQuery(0))(t), true)

		Check(t, first.Busy(running))
		Check(t, d.EventRecord(event, 0))
		Check(t, second.Busy(0))
		Check(t, d.StreamSynchronize(second.Stream))
		Equal(t, "an event on the null stream ordered the blocking streams", Must(d.StreamQuery(first.Stream))(t), true)
	})
}

// This is why a wait cannot always be exact: each way to ask includes work that the driver's own wait does not.
func TestAQueryIncludesLaterWorkButNotTheNullStreams(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		module, probe := Must(kernel.Load(d))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		blocking, other := module.On(Must(d.StreamCreate(0))(t)), Must(d.StreamCreate(0))(t)
		Equal(t, "a blocking stream's flags", Must(d.StreamFlags(other))(t), 0)
		nullIsIdle := func() bool {
			Check(t, d.EventRecord(probe, other))
			time.Sleep(running / 30)
			return Must(d.EventQuery(probe))(t)
		}
		Check(t, blocking.Busy(running/3))
		Equal(t, "an event on another blocking stream is done", nullIsIdle(), true)
		Check(t, module.On(0).Busy(running))
		Equal(t, "the same, once the null stream has work", nullIsIdle(), false)
		time.Sleep(running / 2)
		Equal(t, "the first stream is done", Must(d.StreamQuery(blocking.Stream))(t), true)
		Check(t, blocking.Busy(0))
		Equal(t, "the same, with later work", Must(d.StreamQuery(blocking.Stream))(t), false)
		Check(t, d.CtxSynchronize())
	})
}

// An event of the whole context cannot stand for the null stream's work, since it includes too much.
func TestAContextsEventOrdersNothingButIncludesEveryStream(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		module, event := Must(kernel.Load(d))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		first, second := module.On(Must(d.StreamCreate(0))(t)), module.On(Must(d.StreamCreate(0))(t))
		Check(t, Must(module.NewQueue())(t).Busy(running))
		Check(t, first.Busy(running/2))
		Check(t, d.CtxRecordEvent(Must(d.CtxCurrent())(t), event))
		Check(t, second.Busy(0))
		Check(t, d.StreamSynchronize(second.Stream))
		Equal(t, "the event ordered the blocking streams", Must(d.StreamQuery(first.Stream))(t), false)
		Check(t, d.StreamSynchronize(0))
		Equal(t, "the event is done, with only a non-blocking stream busy", Must(d.EventQuery(event))(t), false)
		Check(t, d.CtxSynchronize())
	})
}

func TestAQueryOfAnEventFollowsItsLatestRecording(t *testing.T) {
	OnBothWithFakeClock(t, func(t *testing.T, d *cuda.Driver) {
		enter(t, d)
		module, event := Must(kernel.Load(d))(t), Must(d.EventCreate(cuda.EventDisableTiming))(t)
		busy, idle := Must(module.NewQueue())(t), Must(module.NewQueue())(t)
		Check(t, busy.Busy(running))
		Check(t, d.EventRecord(event, busy.Stream))
		Check(t, d.EventRecord(event, idle.Stream))
		Check(t, d.StreamSynchronize(idle.Stream))
		Equal(t, "the event is done", Must(d.EventQuery(event))(t), true)
		Equal(t, "the work of its first recording is done", Must(d.StreamQuery(busy.Stream))(t), false)
		Check(t, d.CtxSynchronize())
	})
}

func TestWhatRuinsACapture(t *testing.T) {
	OnBoth(t, func(t *testing.T, d *cuda.Driver) {
		context := enter(t, d)
		stream, other := Must(d.StreamCreate(0))(t), Must(d.StreamCreate(cuda.StreamNonBlocking))(t)
		event := Must(d.EventCreate(0))(t)
		query := func(s cuda.Stream) func() error { return func() error { return ErrorOf(d.StreamQuery(s)) } }
		ask := func(s cuda.Stream) func() error { return func() error { return ErrorOf(d.StreamIsCapturing(s)) } }
		for _, c := range []struct {
			name  string
			mode  cuda.CaptureMode
			call  func() error
			want  error
			ruins bool
		}{
			{"query another stream", cuda.CaptureGlobal, query(other), cuda.ErrorStreamCaptureUnsupported, true},
			{"the same, relaxed", cuda.CaptureRelaxed, query(other), nil, false},
			{"query the stream", cuda.CaptureRelaxed, query(stream), cuda.ErrorStreamCaptureUnsupported, true},
			{"query the null stream", cuda.CaptureRelaxed, query(0), cuda.ErrorStreamCaptureImplicit, true},
			{"ask the stream", cuda.CaptureGlobal, ask(stream), nil, false},
			{"ask the null stream", cuda.CaptureGlobal, ask(0), cuda.ErrorStreamCaptureImplicit, false},
			{"set flags", cuda.CaptureGlobal, func() error { return d.PrimaryCtxSetFlags(0, 4) }, nil, false},
			{"read the identity", cuda.CaptureGlobal, func() error { return ErrorOf(d.DeviceInfo(0)) }, nil, false},
			{"read the free memory", cuda.CaptureGlobal, func() error {
				var free, total uint64
				return Must(d.Func("cuMemGetInfo_v2"))(t).Call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
			}, nil, false},
			{"synchronize the context", cuda.CaptureRelaxed, d.CtxSynchronize, cuda.ErrorStreamCaptureUnsupported, true},
			{
				"record the context", cuda.CaptureRelaxed, func() error { return d.CtxRecordEvent(context, event) },
				cuda.ErrorStreamCaptureUnsupported, true,
			},
			{"query a captured event", cuda.CaptureRelaxed, func() error {
				Check(t, d.EventRecord(event, stream))
				return ErrorOf(d.EventQuery(event))
			}, cuda.ErrorCapturedEvent, true},
			{"ask a captured event", cuda.CaptureGlobal, func() error {
				for _, event := range []cuda.Event{event, Must(d.EventCreate(cuda.EventDisableTiming))(t)} {
					Check(t, d.EventRecord(event, stream))
					Equal(t, "the event is captured", Must(d.EventIsCaptured(event))(t), true)
				}
				return nil
			}, nil, false},
			{"record a captured event elsewhere", cuda.CaptureRelaxed, func() error {
				Check(t, d.EventRecord(event, stream))
				Check(t, d.EventRecord(event, other))
				return ErrorOf(d.EventQuery(event))
			}, nil, false},
			{"follow a captured event", cuda.CaptureRelaxed, func() error {
				follower := Must(d.StreamCreate(cuda.StreamNonBlocking))(t)
				Check(t, d.EventRecord(event, stream))
				Check(t, d.StreamWaitEvent(follower, event))
				Equal(t, "the follower is capturing", Must(d.StreamIsCapturing(follower))(t), true)
				return d.StreamDestroy(follower)
			}, nil, false},
		} {
			end := Capture(t, d, context, stream)
			previous := Must(d.ExchangeCaptureMode(c.mode))(t)
			WantError(t, c.call(), c.want)
			Equal(t, "capture mode", Must(d.ExchangeCaptureMode(previous))(t), c.mode)
			WantFailureIf(t, c.ruins, "the capture after "+c.name, end())
		}
		// The event's capture has ended.
		WantError(t, ErrorOf(d.EventQuery(event)), cuda.ErrorInvalidValue)
		WantError(t, ErrorOf(d.EventIsCaptured(event)), cuda.ErrorInvalidValue)
		WantError(t, d.StreamWaitEvent(other, event), cuda.ErrorInvalidValue)
	})
}

func TestFaultOutlivesTheContext(t *testing.T) {
	OnBothInChild(t, func(t *testing.T, machine string) {
		d := Driver(t, machine)
		runtime.LockOSThread()
		context := Must(d.PrimaryCtxRetain(0))(t)
		Check(t, d.CtxPush(context))
		queue := Must(Must(kernel.Load(d))(t).NewQueue())(t)
		Check(t, queue.Fault())
		WantError(t, d.StreamSynchronize(queue.Stream), cuda.ErrorIllegalAddress, cuda.ErrRestartNeeded)
		WantError(t, ErrorOf(d.StreamIsCapturing(0)), cuda.ErrorIllegalAddress)
		Check(t, ErrorOf(d.CtxID(context)))
		Check(t, ErrorOf(d.CtxFlags()))
		Check(t, ErrorOf(d.DeviceInfo(0)))
		Check(t, d.PrimaryCtxReset(0))
		Check(t, d.PrimaryCtxRelease(0))
		WantError(t, ErrorOf(d.PrimaryCtxRetain(0)), cuda.ErrorIllegalAddress)
	})
}

func TestBeforeInit(t *testing.T) {
	OnBothInChild(t, func(t *testing.T, machine string) {
		d := cudatest.New(cudatest.Server(1)).Driver()
		if machine == "gpu" {
			d = Must(cuda.Load())(t)
		}
		AtLeast(t, "the version", Must(d.Version())(t), 10000)
		WantError(t, d.PrimaryCtxSetFlags(0, 4), cuda.ErrorNotInitialized)
		_, _, err := d.PrimaryCtxState(0)
		WantError(t, err, cuda.ErrorNotInitialized)
	})
}
