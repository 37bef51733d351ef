package wait

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/thread"
	"github.com/cudactx/cudactx/internal/timer"
)

// Errors of a wait, besides the driver's and the context's.
var (
	ErrStopped   = errors.New("the wait was stopped")
	ErrCapturing = errors.New("work captured into a graph does not run; end the capture, launch the graph, and wait for that")
	ErrPerThread = errors.New("the per-thread stream differs between threads; record an event on it inside Do, and wait for that")
)

// maxFree bounds the markers, lines and Work values that are kept for reuse after a rush of waiters.
const maxFree = 1000

// Config is what an engine needs. The context must stay retained until Close
// has returned.
type Config struct {
	Driver  *cuda.Driver
	Context cuda.Context
	Binding *thread.Binding
	// Alive fails once the context has been reset, which leaves every handle dangling.
	Alive    func() error
	Counters *Counters
	// Observe, if not nil, gets each wait that Counters counts.
	Observe func(Report)
	// Shim returns nil unless one has joined the driver.
	Shim         func() Shim
	Clock        timer.Clock
	SleepPermits *SleepPermits
}

// Engine serves the waits on one context. It is safe for concurrent use, and
// runs nothing while nobody waits.
type Engine struct {
	Config
	histories      histories
	recent         recentByTarget
	helpers        helperStreams
	markPermits    markPermits
	directLateness schedule.Lateness

	// Prepare sets these. Each is 0 if the driver would not give it.
	id           cuda.ContextID
	probeStream  cuda.Stream // a blocking one, so that an event recorded on it stands for the null stream's own work
	unusedStream cuda.Stream // never has work, so that the driver's wait for it returns at once

	toMark          chan *Work     // each item is for one markNext
	noContextRecord atomic.Bool    // the driver is older than CUDA 12.5
	awaitedCount    atomic.Int32   // work that has a waiter
	dueCount        atomic.Int32   // work whose field due is set
	driverUsers     sync.WaitGroup // claims, calls of Pending.Query and goroutines, for Close to wait for
	shortWays       sync.RWMutex   // each wait on the short way holds it for reading, for Close to wait for

	// goroutines has the methods that run as goroutines. They are bound once, since
	// "go e.method()" allocates.
	goroutines struct{ markNext, runPoller, runContextSyncs, trimMarkers, deliverNext func() }

	mu           sync.Mutex   // guards the following, and is never held across a driver call
	unended      stack[*Work] // in no order
	abandoned    map[Target]abandoned
	queues       [queueCount]queue
	poller       poller
	syncing      bool          // runContextSyncs is running
	syncRound    stack[*Work]  // the work that its present call covers
	trimming     bool          // trimMarkers is running
	reports      stack[Report] // each item is for one deliverNext
	freeMarkers  stack[cuda.Event]
	freeWork     stack[*Work]
	freeSleepers stack[*sleeper]
}

// New makes no driver call.
func New(config Config) *Engine {
	e := &Engine{
		Config:      config,
		helpers:     helperStreams{driver: config.Driver, lock: make(chan struct{}, 1)},
		markPermits: markPermits{taken: make(chan struct{}, maxMarking), lines: map[Target]*line{}},
		abandoned:   map[Target]abandoned{},
		toMark:      make(chan *Work, maxMarking),
	}
	g := &e.goroutines
	g.markNext, g.runPoller, g.runContextSyncs = e.markNext, e.runPoller, e.runContextSyncs
	g.trimMarkers, g.deliverNext = e.trimMarkers, e.deliverNext
	return e
}

// Prepare creates the engine's streams and the first markers, since creating either can block and
// a wait should not. A wait that finds a marker or a helper missing tries again.
func (e *Engine) Prepare() {
	_ = e.run(func() (err error) {
		for range firstMarkers {
			if marker, err := e.Driver.EventCreate(markerFlags); err == nil {
				e.freeMarkers.push(marker)
			}
		}
		if e.unusedStream, err = e.Driver.StreamCreate(cuda.StreamNonBlocking); err != nil {
			return err
		}
		e.id, _ = e.Driver.CtxID(e.Context)
		e.probeStream, _ = e.Driver.StreamCreate(0)
		return e.helpers.create()
	})
}

// start begins a goroutine that calls the driver. It must end with driverUsers.Done.
func (e *Engine) start(goroutine func()) {
	e.driverUsers.Add(1)
	go goroutine()
}

// run calls fn where it is safe to use the context's handles: the context has not been
// reset, it is current, and the thread's calls disturb nobody's graph capture.
func (e *Engine) run(fn func() error) error {
	if err := e.Alive(); err != nil {
		return err
	}
	return e.blameReset(e.Binding.Run(fn))
}

// blameReset adds the cause to an error that a reset in mid-call explains.
func (e *Engine) blameReset(err error) error {
	if err != nil {
		if gone := e.Alive(); gone != nil && !errors.Is(err, gone) {
			return fmt.Errorf("%w: %w", gone, err)
		}
	}
	return err
}

// Stop ends an owner's work with ErrStopped. The channel must be closed already.
func (e *Engine) Stop(owner <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Go backwards, since ending work moves the last item into its slot.
	for i := len(e.unended) - 1; i >= 0; i-- {
		if w := e.unended[i]; w.Owner == owner {
			e.endLocked(w, ErrStopped)
		}
	}
}

// Close frees the engine's events, streams and timers. Every owner must have stopped.
func (e *Engine) Close() {
	e.Stop(nil) // the abandoned work
	e.shortWays.Lock()
	defer e.shortWays.Unlock()
	e.driverUsers.Wait()
	if e.poller.timer != nil {
		e.poller.timer.Close()
	}
	for _, s := range e.freeSleepers {
		s.timer.Close()
	}
	e.runCleanup(func() {
		e.destroyMarkers(e.freeMarkers)
		e.helpers.destroy()
		for _, stream := range []cuda.Stream{e.probeStream, e.unusedStream} {
			if stream != 0 {
				_ = e.Driver.StreamDestroy(stream) // if this fails, it goes with the context
			}
		}
	})
}

// runCleanup is run for a function that destroys handles. If it cannot enter the context it
// tries once more, since other code may keep the context, and the leak, for long. After a
// reset or a fault both tries fail, and the handles go with the context.
func (e *Engine) runCleanup(destroy func()) {
	entered := false
	for try := 0; try < 2 && !entered; try++ {
		_ = e.run(func() error {
			entered = true
			destroy()
			return nil
		})
	}
}
