//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package cudactx_test

// Living with the CUDA runtime and the C library, which only these tests call.

import (
	"errors"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
	"github.com/cudactx/cudactx/internal/testbed/fixture"
)

type cudaRuntime struct {
	t      *testing.T
	handle uintptr
}

// startRuntime has the runtime activate device 0.
func startRuntime(t *testing.T) cudaRuntime {
	runtime.LockOSThread()
	for _, name := range []string{"libcudart.so", "libcudart.so.13", "libcudart.so.12"} {
		if handle, err := purego.Dlopen(name, purego.RTLD_NOW); err == nil {
			rt := cudaRuntime{t, handle}
			rt.call("cudaSetDevice", 0)
			rt.call("cudaFree", 0)
			return rt
		}
	}
	t.Skip("needs libcudart")
	return cudaRuntime{}
}

//go:uintptrescapes
func (rt cudaRuntime) call(name string, args ...uintptr) {
	rt.t.Helper()
	if code, _, _ := purego.SyscallN(Must(purego.Dlsym(rt.handle, name))(rt.t), args...); uint32(code) != 0 {
		rt.t.Fatalf("%s gives %d", name, uint32(code))
	}
}

func (rt cudaRuntime) wantBlock(what string, r *fixture.Device) {
	rt.t.Helper()
	var word flags.Bits
	rt.call("cudaGetDeviceFlags", uintptr(unsafe.Pointer(&word)))
	Equal(rt.t, what+": the runtime's mode", word.Mode(), flags.Block)
	wantCPU(r, what+": cudaDeviceSynchronize", flags.Block, r.Queue(), func() error {
		rt.call("cudaDeviceSynchronize")
		return nil
	})
}

func inChildWithGPU(t *testing.T, body func()) {
	GPU(t)
	InChild(t, nil, body)
}

func TestRuntimeStartedAfterUs(t *testing.T) {
	inChildWithGPU(t, func() {
		Check(t, cudactx.SetSyncMode(flags.Block))
		WantNoText(t, string(Must(os.ReadFile("/proc/self/maps"))(t)), "libcudart")
		startRuntime(t).wantBlock("started after us", fixture.New(t, GPU(t), flags.Keep))
	})
}

func TestRuntimeStartedBeforeUs(t *testing.T) {
	inChildWithGPU(t, func() {
		rt := startRuntime(t)
		Check(t, cudactx.SetSyncMode(flags.Block))
		rt.wantBlock("started before us", fixture.New(t, GPU(t), flags.Keep))
	})
}

func TestRuntimeChangesFlagsAndResets(t *testing.T) {
	inChildWithGPU(t, func() {
		r, rt := fixture.New(t, GPU(t), flags.Block), startRuntime(t)
		rt.call("cudaSetDeviceFlags", 1)
		s := fixture.Status(t, r.Manager)
		Equal(t, "drifted", s.Drifted, true)
		Equal(t, "the mode", s.Actual, flags.Spin)
		Check(t, r.Manager.Reapply())
		rt.wantBlock("after cudaSetDeviceFlags and Reapply", r)

		rt.call("cudaDeviceReset")
		Equal(t, "reset", fixture.Status(t, r.Manager).WasReset, true)
		WantError(t, r.Synchronize(t.Context()), cudactx.ErrReset)
		Check(t, r.Release())
		rt.wantBlock("after cudaDeviceReset and Retain", fixture.Retain(t, r.Manager))
	})
}

func TestFinishedWaitFlushesPrintf(t *testing.T) {
	inChildWithGPU(t, func() {
		r, file := fixture.New(t, GPU(t), flags.Adaptive), Must(os.Create(t.TempDir()+"/output"))(t)
		queue, stdout, want := r.Queue(), Must(unix.Dup(1))(t), ""
		for name, wait := range r.Waits(queue) {
			Check(t, unix.Dup3(int(file.Fd()), 1, 0))
			err := errors.Join(r.Do(queue.Print), wait(t.Context()))
			purego.SyscallN(Must(purego.Dlsym(purego.RTLD_DEFAULT, "fflush"))(t), 0)
			Check(t, errors.Join(unix.Dup3(stdout, 1, 0), err))
			want += "ok\n"
			Equal(t, "printed after a "+name+" wait", string(Must(os.ReadFile(file.Name()))(t)), want)
		}
	})
}
