package kernel

import (
	"errors"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
)

const (
	pipelineBytes   = 64 << 10
	pipelineKernels = 3
)

// Pipeline is what a request does in a service: a copy to the GPU, some kernels and
// a copy back, on a stream of its own. Its context must be current in every call.
type Pipeline struct {
	queue                                 *Queue
	copyIn, copyOut, freeHost, freeDevice *cuda.Func
	host, device                          uintptr
	args                                  [4]uintptr // kept here so that a copy does not allocate
}

// NewPipeline allocates page-locked and GPU memory for the copies.
func (m *Module) NewPipeline() (p *Pipeline, err error) {
	p = new(Pipeline)
	var allocHost, allocDevice *cuda.Func
	for name, function := range map[string]**cuda.Func{
		"cuMemAllocHost_v2": &allocHost, "cuMemAlloc_v2": &allocDevice, "cuMemFreeHost": &p.freeHost, "cuMemFree_v2": &p.freeDevice,
		"cuMemcpyHtoDAsync_v2": &p.copyIn, "cuMemcpyDtoHAsync_v2": &p.copyOut,
	} {
		if *function, err = m.driver.Func(name); err != nil {
			return nil, err
		}
	}
	if p.queue, err = m.NewQueue(); err != nil {
		return nil, err
	}
	if err := errors.Join(
		allocHost.Call(uintptr(unsafe.Pointer(&p.host)), pipelineBytes),
		allocDevice.Call(uintptr(unsafe.Pointer(&p.device)), pipelineBytes),
	); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Stream returns the stream that Run uses.
func (p *Pipeline) Stream() cuda.Stream { return p.queue.Stream }

// Run queues one request, whose kernels together run for the given time.
func (p *Pipeline) Run(length time.Duration) error {
	err := p.copy(p.copyIn, p.device, p.host)
	for i := 0; i < pipelineKernels && err == nil; i++ {
		err = p.queue.Busy(length / pipelineKernels)
	}
	if err != nil {
		return err
	}
	return p.copy(p.copyOut, p.host, p.device)
}

func (p *Pipeline) copy(function *cuda.Func, to, from uintptr) error {
	p.args = [...]uintptr{to, from, pipelineBytes, uintptr(p.queue.Stream)}
	return function.Call(p.args[:]...)
}

// Close frees the memory and the stream.
func (p *Pipeline) Close() error {
	return errors.Join(p.freeHost.Call(p.host), p.freeDevice.Call(p.device), p.queue.module.driver.StreamDestroy(p.queue.Stream))
}
