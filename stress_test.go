package cudactx_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/kernel"
	. "github.com/cudactx/cudactx/internal/testbed"
)

var (
	stressTime   = flag.Duration("stress.time", 400*time.Millisecond, "how long TestStress runs")
	stressFaults = flag.Int("stress.faults", 2, "how many calls of each driver function TestStressWithFaults fails in turn")
)

// stress is goroutines doing random things to shared managers and contexts.
type stress struct {
	t         *testing.T
	driver    *cuda.Driver
	devices   int
	longest   time.Duration // of the few long kernels
	resetOdds int           // in a thousand steps
	// tolerated are the errors that the run may cause. Any other fails the test.
	tolerated []error
	// resetsAnyTime lets a reset land in the middle of another call. CUDA leaves
	// that undefined, so it is only for the simulator.
	resetsAnyTime bool
	betweenCalls  sync.RWMutex

	managers [3]atomic.Pointer[cudactx.Manager]
	contexts [4]atomic.Pointer[cudactx.Context]

	mu      sync.Mutex
	modules map[cuda.ContextID]*kernel.Module
	counts  map[string]int
}

func newStress(t *testing.T, driver *cuda.Driver) *stress {
	return &stress{
		t: t, driver: driver, devices: Must(driver.DeviceCount())(t),
		resetOdds: 3,
		longest:   25 * time.Millisecond, // enough for a lone waiter to go to the poller
		modules:   map[cuda.ContextID]*kernel.Module{}, counts: map[string]int{},
		tolerated: []error{cudactx.ErrClosed, cudactx.ErrReleased, cudactx.ErrReset, context.DeadlineExceeded},
	}
}

func (s *stress) run(seed uint64, goroutines int, more func(step int) bool) {
	var group sync.WaitGroup
	for g := range goroutines {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(g)))
			for step := 0; more(step); step++ {
				s.note(s.step(random))
			}
		})
	}
	group.Wait()
	for i := range s.managers {
		if m := s.managers[i].Swap(nil); m != nil {
			s.note("close", m.Close())
		}
	}
}

func (s *stress) note(action string, err error) {
	if err != nil {
		if !slices.ContainsFunc(s.tolerated, func(known error) bool { return errors.Is(err, known) }) {
			s.t.Errorf("%s: %v", action, err)
		}
		action += " ended early"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[action]++
}

func (s *stress) step(random *rand.Rand) (action string, err error) {
	dice, ordinal := random.IntN(1000), random.IntN(s.devices)
	if random.IntN(1000) < s.resetOdds {
		if !s.resetsAnyTime {
			s.betweenCalls.Lock()
			defer s.betweenCalls.Unlock()
		}
		return "foreign reset", s.driver.PrimaryCtxReset(cuda.Device(ordinal))
	}
	s.betweenCalls.RLock()
	defer s.betweenCalls.RUnlock()

	ctx, mode := s.t.Context(), flags.Mode(random.IntN(int(flags.Adaptive)+1))
	managerSlot, contextSlot := &s.managers[random.IntN(len(s.managers))], &s.contexts[random.IntN(len(s.contexts))]
	m, c := managerSlot.Load(), contextSlot.Load()
	switch {
	case m == nil || dice < 20:
		return "open and close", s.replaceManager(managerSlot, mode)
	case c == nil || c.Handle() == 0 || dice < 100:
		if s.resetsAnyTime && dice%4 == 0 { // an abandoned retain outlives betweenCalls
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(200))*time.Microsecond)
			defer cancel()
		}
		if c, err = m.Retain(ctx, ordinal); err == nil {
			if old := contextSlot.Swap(c); old != nil {
				err = old.Release()
			}
		}
		return "retain and release", err
	case dice < 120:
		return "release", c.Release()
	case dice < 170:
		return "apply", m.Apply(Must(flags.Parse(mode.String()))(s.t))
	case dice < 200:
		return "set mode", c.SetMode(mode)
	case dice < 240:
		_, err := m.Status()
		return "status", err
	default:
		return "wait", s.work(ctx, c, random)
	}
}

func (s *stress) replaceManager(slot *atomic.Pointer[cudactx.Manager], mode flags.Mode) error {
	m, err := cudactx.Open(s.t.Context(), cudactx.WithDriver(s.driver), cudactx.WithMode(mode),
		cudactx.WithPeerAccess(), cudactx.WithLimit(cuda.LimitPendingLaunchCount, 2048))
	if old := slot.Swap(m); old != nil {
		err = errors.Join(err, old.Close())
	}
	return err
}

// work launches a kernel on a new stream, and waits in a random way that may be cancelled.
func (s *stress) work(ctx context.Context, c *cudactx.Context, random *rand.Rand) (err error) {
	length := time.Duration(random.IntN(400)) * time.Microsecond
	if random.IntN(50) == 0 {
		length = s.longest
	}
	// Everything happens inside one Do, which keeps the context and these handles alive.
	return c.Do(func() (err error) {
		queue, err := s.newQueue(c)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.driver.StreamDestroy(queue.Stream)) }()
		event, err := s.driver.EventCreate(0)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.driver.EventDestroy(event)) }()
		if err := errors.Join(queue.Busy(length), s.driver.EventRecord(event, queue.Stream)); err != nil {
			return err
		}
		if random.IntN(4) == 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, length*3/4)
			defer cancel()
		}
		waits := []func() error{
			func() error { return c.WaitStream(ctx, queue.Stream) },
			func() error { return c.WaitEvent(ctx, event) },
			func() error { return c.Synchronize(ctx) },
			func() error { return markAndWait(ctx, c, queue.Stream, length) },
		}
		outside := make(chan error) // on a goroutine without the context
		wait := waits[random.IntN(len(waits))]
		go func() { outside <- wait() }()
		if err := <-outside; err != nil {
			return err
		}
		done, err := s.driver.EventQuery(event)
		if err == nil && !done {
			s.t.Error("a wait returned nil before its work was done")
		}
		return err
	})
}

// markAndWait drops one Pending, and waits for the others in a way that the length picks.
func markAndWait(ctx context.Context, c *cudactx.Context, stream cuda.Stream, length time.Duration) (err error) {
	var pending [3]*cudactx.Pending
	for i := range pending {
		if pending[i], err = c.Mark(stream, cudactx.WorkKey(uint64(i)), cudactx.WorkSize(float64(length))); err != nil {
			return err
		}
	}
	switch length / time.Microsecond % 4 {
	case 0:
		return pending[0].Wait(ctx)
	case 1:
		<-pending[0].Done()
		return pending[0].Err()
	case 2:
		var querying sync.WaitGroup
		defer querying.Wait()
		querying.Go(func() { _, _ = pending[0].Query() }) // an error ends the Pending, so WaitAny gets it too
		return ErrorOf(cudactx.WaitAny(ctx, pending[:2]...))
	default:
		return cudactx.WaitAll(ctx, pending[:2]...)
	}
}

func (s *stress) newQueue(c *cudactx.Context) (*kernel.Queue, error) {
	current, err := s.driver.CtxCurrent()
	if err != nil {
		return nil, err
	}
	if handle := c.Handle(); handle != 0 && handle != current {
		s.t.Errorf("inside Do, the context %#x is current, and not %#x", current, handle)
	}
	id, err := s.driver.CtxID(current)
	if err != nil && !errors.Is(err, cuda.ErrorNotSupported) { // the simulator's kernels work in any context
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.modules[id] == nil {
		if s.modules[id], err = kernel.Load(s.driver); err != nil {
			return nil, err
		}
	}
	return s.modules[id].NewQueue()
}

// timers counts the timer descriptors in use, on Linux.
func timers() (count int) {
	if runtime.GOOS != "linux" {
		return 0
	}
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.Contains(target, "timerfd") {
			count++
		}
	}
	return count
}

func footprint() string {
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	text := fmt.Sprintf("Go heap %d kB", heap.HeapAlloc>>10)
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "VmRSS") || strings.HasPrefix(line, "Threads") {
			text += ", " + strings.Join(strings.Fields(line), " ")
		}
	}
	return text
}

func TestStress(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		const parts, minSteps = 4, 12
		goroutines, descriptors := runtime.NumGoroutine(), timers()
		s := newStress(t, driver)
		for part := range uint64(parts) {
			end := time.Now().Add(*stressTime / parts)
			// On a GPU, creating a context takes longer than a short run. The last steps get to waits.
			s.run(part, 16, func(step int) bool { return step < minSteps || time.Now().Before(end) })
			Eventually(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
			Equal(t, "timer descriptors", timers(), descriptors)
			WantError(t, driver.PrimaryCtxRelease(0), cuda.ErrorInvalidContext) // no retain is left
			t.Logf("after part %d of %d: %s", part+1, parts, footprint())
		}
		t.Log(s.counts)
		Above(t, "waits that finished", s.counts["wait"], 0)
	})
}

// TestStressWithFaults fails one driver call in each run, and goes through the
// functions and through their calls, spread over the whole run. A CUDA 11 driver
// then adds the functions that only it needs.
func TestStressWithFaults(t *testing.T) {
	tried := map[string]bool{}
	for _, version := range []cuda.Version{13000, 11080} {
		calls := stressOnce(t, version, 0, "", 0)
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			turns := min(*stressFaults, calls[name])
			for turn := 0; turn < turns && !tried[name]; turn++ {
				nth := 1 + turn*calls[name]/turns
				if stressOnce(t, version, uint64(turn), name, nth); t.Failed() {
					t.Fatalf("on CUDA %s, with seed %d and a fault in call %d of %s", version, turn, nth, name)
				}
			}
			tried[name] = true
		}
	}
	t.Logf("failed calls of %v", slices.Sorted(maps.Keys(tried)))
}

// stressOnce fails the nth call of a function, and checks that nothing is left.
func stressOnce(t *testing.T, version cuda.Version, seed uint64, failing string, nth int) (calls map[string]int) {
	const devices, injected = 2, cuda.ErrorUnknown
	machine := cudatest.Server(devices)
	machine.Version = version
	sim := cudatest.New(machine)
	Check(t, sim.Driver().Init())
	for device := range cuda.Device(devices) { // another library's, so that leaks outlive our releases
		Must(sim.Driver().PrimaryCtxRetain(device))(t)
	}
	goroutines, descriptors := runtime.NumGoroutine(), timers()
	s := newStress(t, sim.Driver())
	s.longest, s.resetOdds = time.Millisecond, 15 // the runs are many and short
	s.tolerated = append(s.tolerated, injected)
	if s.resetsAnyTime = seed%2 == 1; s.resetsAnyTime {
		s.tolerated = append(s.tolerated, cuda.ErrorContextIsDestroyed, cuda.ErrorInvalidHandle)
	}

	var mu sync.Mutex
	calls = map[string]int{}
	remove := sim.Intercept(func(c cudatest.Call) cuda.Result {
		mu.Lock()
		defer mu.Unlock()
		if calls[c.Name]++; c.Name == failing && calls[c.Name] == nth {
			return injected
		}
		return 0
	})
	s.run(seed, 8, func(step int) bool { return step < 24 })
	Eventually(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
	remove()

	retains, objects := -devices, 0
	for ordinal := range devices {
		state := sim.State(ordinal)
		retains, objects = retains+state.Retains, objects+state.Events+state.Streams
	}
	// Only the call that was itself made to fail may leave its one thing behind.
	refused := func(names ...string) int {
		if slices.Contains(names, failing) && calls[failing] >= nth {
			return 1
		}
		return 0
	}
	Equal(t, "retains left", retains, refused("cuDevicePrimaryCtxRelease"))
	if objects > refused("cuEventDestroy", "cuStreamDestroy") && !s.resetsAnyTime {
		t.Errorf("%d events and streams are left", objects)
	}
	Equal(t, "threads with a context or capture mode", sim.BoundThreads(), 0)
	Equal(t, "timer descriptors", timers(), descriptors)
	return calls
}
