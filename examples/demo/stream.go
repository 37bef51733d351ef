package demo

import (
	"errors"
	"runtime"
	"time"
	"unsafe"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
)

// KernelName is the name of the kernel in [KernelSource]. The simulator knows it too.
const KernelName = "cudactx_busy"

// KernelSource keeps one GPU thread busy for a number of nanoseconds. It is PTX, which the
// driver compiles, so no toolkit is needed.
const KernelSource = `
.version 6.0
.target sm_50
.address_size 64
.visible .entry ` + KernelName + `(.param .u64 nanoseconds)
{
	.reg .pred %more;
	.reg .u64 %length, %end, %now;
	ld.param.u64 %length, [nanoseconds];
	mov.u64 %end, %globaltimer;
	add.u64 %end, %end, %length;
again:
	mov.u64 %now, %globaltimer;
	setp.lt.u64 %more, %now, %end;
	@%more bra again;
	ret;
}`

// Stream runs kernels of a given length. It lives as long as its context. It calls the
// driver through [cuda.Driver.Func], where a real program would use a CUDA binding.
type Stream struct {
	gpu    *cudactx.Context
	handle cuda.Stream
	kernel uintptr
	launch *cuda.Func
}

// NewStream loads the kernel and creates a stream.
func NewStream(gpu *cudactx.Context) (*Stream, error) {
	launch, err := gpu.Driver().Func("cuLaunchKernel")
	if err != nil {
		return nil, err
	}
	s := &Stream{gpu: gpu, launch: launch}
	return s, gpu.Do(func() (err error) {
		if s.kernel, err = loadKernel(gpu.Driver()); err != nil {
			return err
		}
		s.handle, err = gpu.Driver().StreamCreate(cuda.StreamNonBlocking)
		return err
	})
}

// loadKernel compiles the kernel into the current context.
func loadKernel(driver *cuda.Driver) (kernel uintptr, err error) {
	load, loadErr := driver.Func("cuModuleLoadData")
	find, findErr := driver.Func("cuModuleGetFunction")
	if err := errors.Join(loadErr, findErr); err != nil {
		return 0, err
	}
	var module uintptr
	source, name := []byte(KernelSource+"\x00"), []byte(KernelName+"\x00")
	if err := load.Call(uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&source[0]))); err != nil {
		return 0, err
	}
	err = find.Call(uintptr(unsafe.Pointer(&kernel)), module, uintptr(unsafe.Pointer(&name[0])))
	return kernel, err
}

// Handle returns the raw stream.
func (s *Stream) Handle() cuda.Stream { return s.handle }

// Launch queues a kernel.
func (s *Stream) Launch(length time.Duration) error {
	parameters := [...]*time.Duration{&length} // the driver takes a pointer to each
	var pinner runtime.Pinner
	pinner.Pin(&length)
	defer pinner.Unpin()
	return s.gpu.Do(func() error {
		const blocks, threads, sharedBytes, noExtra = 1, 1, 0, 0
		return s.launch.Call(s.kernel, blocks, 1, 1, threads, 1, 1, sharedBytes, uintptr(s.handle), uintptr(unsafe.Pointer(&parameters)), noExtra)
	})
}
