// Package kernel launches work of a known length, for measuring waits. The
// kernels are PTX, so no toolkit is needed.
package kernel

import (
	_ "embed"
	"errors"
	"runtime"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
)

//go:embed kernels.ptx
var ptx string

// Module is the kernels, loaded into one context.
type Module struct {
	driver             *cuda.Driver
	launch, unload     *cuda.Func
	handle             uintptr
	busy, fault, print uintptr
}

// Load compiles the kernels into the current context.
func Load(driver *cuda.Driver) (*Module, error) {
	load, loadErr := driver.Func("cuModuleLoadData")
	find, findErr := driver.Func("cuModuleGetFunction")
	launch, launchErr := driver.Func("cuLaunchKernel")
	unload, unloadErr := driver.Func("cuModuleUnload")
	if err := errors.Join(loadErr, findErr, launchErr, unloadErr); err != nil {
		return nil, err
	}
	m := &Module{driver: driver, launch: launch, unload: unload}
	if err := load.Call(uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(cString(ptx)))); err != nil {
		return nil, err
	}
	for name, function := range map[string]*uintptr{"cudactx_busy": &m.busy, "cudactx_fault": &m.fault, "cudactx_print": &m.print} {
		if err := find.Call(uintptr(unsafe.Pointer(function)), m.handle, uintptr(unsafe.Pointer(cString(name)))); err != nil {
			return nil, errors.Join(err, m.Unload())
		}
	}
	return m, nil
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

// Unload frees the kernels. Their context must be current.
func (m *Module) Unload() error { return m.unload.Call(m.handle) }

// Queue launches kernels on one stream without allocating. It is for one
// goroutine at a time. Drivers before CUDA 12 need the context to be current.
type Queue struct {
	Stream cuda.Stream

	module *Module
	length time.Duration
	params [1]*time.Duration
	args   [11]uintptr
}

// On returns a queue for a stream that the caller owns.
func (m *Module) On(stream cuda.Stream) *Queue { return &Queue{Stream: stream, module: m} }

// NewQueue returns a queue on a new non-blocking stream in the current context.
// The caller destroys the stream.
func (m *Module) NewQueue() (*Queue, error) {
	stream, err := m.driver.StreamCreate(cuda.StreamNonBlocking)
	return m.On(stream), err
}

// Busy queues a kernel that runs for the given time.
func (q *Queue) Busy(length time.Duration) error { return q.launch(q.module.busy, length) }

// Fault queues a kernel that ends CUDA for the process with an illegal address.
func (q *Queue) Fault() error { return q.launch(q.module.fault, 0) }

// Print queues a kernel that prints "ok" and a line end.
func (q *Queue) Print() error { return q.launch(q.module.print, 0) }

func (q *Queue) launch(function uintptr, length time.Duration) error {
	q.length, q.params[0] = length, &q.length // storing this pointer keeps q on the heap
	q.args = [...]uintptr{function, 1, 1, 1, 1, 1, 1, 0, uintptr(q.Stream), uintptr(unsafe.Pointer(&q.params)), 0}
	err := q.module.launch.Call(q.args[:]...)
	runtime.KeepAlive(q)
	return err
}
