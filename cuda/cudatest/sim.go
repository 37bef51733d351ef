// Package cudatest is a simulated CUDA driver in pure Go, for testing start-up
// and waiting code on machines without a GPU.
//
// It plugs in below package cuda's typed calls, so everything above it is the
// code that runs in production. It models flags, retain counts, the per-thread
// current context, timed work, hardware queues, graph capture and faults; one
// conformance suite holds it and a real GPU to the same behaviour. It runs no
// kernels, and its timings say nothing about a GPU's. It works on the fake clock of
// testing/synctest, if it is made inside the bubble.
//
// It has contexts from cuCtxCreate_v2, but no green ones, and treats the per-thread stream
// as the null stream. cuMemAlloc_v2 gives addresses with nothing behind them, and takes
// their size from the free memory. Several devices, MIG, compute modes and [OldDriver]
// follow NVIDIA's documentation, and have not been compared with hardware.
//
// CUDACTX_SYNC and CUDACTX_DISABLE apply to it too. A manager loads no shim for it, so the
// mode adaptive shows as the blocking flag. When you check [Sim.State] for leaks, allow for
// the streams and events that cudactx itself keeps in a retained context.
package cudatest

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
)

// Sim is one process's view of a simulated machine. It is safe for concurrent
// use, keeps no goroutine and needs no closing.
type Sim struct {
	driver     *cuda.Driver
	version    cuda.Version
	devices    []*device
	intercepts atomic.Pointer[[]*interceptor]

	mu          sync.Mutex
	initialized bool
	threads     map[threadID]*thread
	idleThreads []*thread
	objects     map[uintptr]*object
	capturing   map[*object]struct{}
	allocations map[uintptr]allocation // by address
	stubs       map[string]stub        // by exact name
	lastHandle  uintptr
}

// New returns a simulator of the machine. Its driver is not yet initialized. Like
// the real one, it takes its number of hardware queues from CUDA_DEVICE_MAX_CONNECTIONS.
func New(machine Machine) *Sim {
	s := &Sim{
		version:     machine.Version,
		threads:     map[threadID]*thread{},
		objects:     map[uintptr]*object{},
		capturing:   map[*object]struct{}{},
		allocations: map[uintptr]allocation{},
		stubs:       map[string]stub{},
		lastHandle:  uintptr(cuda.StreamPerThread),
	}
	if s.version == 0 {
		s.version = currentVersion
	}
	for ordinal, spec := range machine.Devices {
		s.devices = append(s.devices, s.newDevice(ordinal, spec))
	}
	lib, _ := abi.Bind("simulator", s.lookUp) // no required function depends on the version
	s.driver = (*cuda.Driver)(lib)
	return s
}

// Driver returns the simulated driver. Pass it to cudactx.WithDriver, or call it
// directly to play another library in the process.
func (s *Sim) Driver() *cuda.Driver { return s.driver }

// Install makes every load in this process return the simulated driver, until
// restore is called. It is for code that cannot be handed a driver, such as
// cudactx.SetSyncMode. Tests that use it must not run in parallel.
func (s *Sim) Install() (restore func()) {
	previous := abi.Substitute.Swap((*abi.Library)(s.driver))
	return func() { abi.Substitute.Store(previous) }
}

// Enqueue adds work of the given length to a stream, as a kernel launch would.
// The null stream needs a current context.
func (s *Sim) Enqueue(stream cuda.Stream, length time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, code := s.stream(currentThreadID(), uintptr(stream))
	if code != ok {
		return &cuda.Error{Call: "cuLaunchKernel", Device: -1, Code: code}
	}
	o.enqueue(length)
	return nil
}

// Finish ends all the work queued on a device now, so that a test can queue an
// hour of work and choose when it is done. As on a GPU, the last release of a
// context waits for its work. Finish panics if there is no such device.
func (s *Sim) Finish(ordinal int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.devices[ordinal].finishAll()
}

// FinishStream is [Sim.Finish] for one stream. Its work still ends no sooner than what it
// waits for on other streams, and work that waits for it moves up. The null stream needs
// a current context.
func (s *Sim) FinishStream(stream cuda.Stream) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, code := s.stream(currentThreadID(), uintptr(stream))
	if code != ok {
		return &cuda.Error{Call: "FinishStream", Device: -1, Code: code}
	}
	o.device.finish(func(other *object) bool { return other == o })
	return nil
}

// Fault makes a kernel on the device fault with a code such as
// [cuda.ErrorIllegalAddress]. As on a GPU, there is no recovery. Fault panics if
// there is no such device.
func (s *Sim) Fault(ordinal int, code cuda.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.devices[ordinal].faultWith(code)
}

// State is a snapshot of a device's primary context. The caller owns it.
type State struct {
	// Active is true while the context exists.
	Active bool
	// Flags is the flag word in force.
	Flags cuda.ContextFlags
	// Retains is the number of retains not yet released.
	Retains int
	// Activations counts how often the context has been created.
	Activations int
	// Streams and Events count those created and not yet destroyed.
	Streams, Events int
	// Limits holds the limits set since the context was created.
	Limits map[cuda.Limit]uint64
	// Peers lists the ordinals whose memory the context may address.
	Peers []int
}

// State inspects a device without a driver call. It panics if there is no such
// device.
func (s *Sim) State(ordinal int) State {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.devices[ordinal]
	state := State{
		Active: d.active, Flags: d.inForce, Retains: d.retains, Activations: d.activations,
		Limits: maps.Clone(d.limits), Peers: slices.Sorted(maps.Keys(d.peers)),
	}
	for o := range d.objects {
		if o.kind == streamObject {
			state.Streams++
		} else {
			state.Events++
		}
	}
	return state
}

// BoundThreads counts the threads that have a current context or a changed
// capture mode. It is 0 after code that cleans up behind itself.
func (s *Sim) BoundThreads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.threads)
}
