// Package wait waits for GPU work without the driver's blocking calls.
//
// A waiter marks its work with an event, queries that at the times which package
// predict chooses, and passes the time between in one of three ways. In a seat, it
// naps on its own thread, which is the most punctual. In the crowd, it parks while
// one goroutine looks for everyone. Under an alarm, it parks until an interrupt or
// the predicted end. Seats are few, so threads do not grow with waiters.
package wait

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/predict"
	"github.com/cudactx/cudactx/internal/thread"
)

// Errors of a wait, besides the driver's and the context's.
var (
	ErrStopped   = errors.New("the wait was stopped")
	ErrCapturing = errors.New("work captured into a graph does not run; end the capture, launch the graph, and wait for that")
	ErrPerThread = errors.New("the per-thread stream differs between threads; record an event on it inside Do, and wait for that")
)

// Style is how a wait trades CPU for latency.
type Style uint8

// The styles.
const (
	Adaptive Style = iota
	Block
	Spin
	Yield
)

func (s Style) polls() bool { return s == Spin || s == Yield }

// fewWaiters is how many waiters wake up each by itself. For more, shared
// wake-ups save more CPU than their lateness is worth.
const fewWaiters = 4

// mostIdle bounds what is kept for reuse after a rush of waiters.
const mostIdle = 1024

// Config is what an engine needs. The context must stay retained until Close
// has returned.
type Config struct {
	Driver  *cuda.Driver
	Context cuda.Context
	Binding *thread.Binding
	// Alive fails once the context has been reset, which leaves every handle dangling.
	Alive    func() error
	Counters *Counters
}

// Engine serves the waits on one context. It is safe for concurrent use, and
// runs nothing while there is nothing to wait for.
type Engine struct {
	Config
	launchHostFunc   *cuda.Func // nil if the driver has none
	canRecordContext bool
	seatLimit        int32

	waiting     atomic.Int32
	helpers     sync.WaitGroup
	naps, parks predict.Lateness
	crowd       crowd
	barrier     barrier
	relay       relay
	alarms      [mostAlarms]alarm
	turnstile   sync.Mutex // see runInTurn

	mu     sync.Mutex
	memory memory
	idle   pool[*waiter]
	seats  pool[*seat]
}

// New makes no driver call.
func New(config Config) *Engine {
	e := &Engine{Config: config, relay: relay{driver: config.Driver}, seatLimit: int32(max(runtime.GOMAXPROCS(0)/2, 1))}
	_, err := e.Driver.Func("cuCtxRecordEvent")
	e.canRecordContext = err == nil
	e.launchHostFunc, _ = e.Driver.Func("cuLaunchHostFunc")
	e.crowd.init(e)
	e.barrier.init(e)
	return e
}

// Prepare comes before any Wait, and creates the relay's stream: that can block,
// which a wait must not. If it fails, the wait that needs the stream tries again.
func (e *Engine) Prepare() { _ = e.run(e.relay.clear) }

// Wait returns nil once the work that was queued before the call has finished.
// Closing stop ends it with ErrStopped.
func (e *Engine) Wait(ctx context.Context, stop <-chan struct{}, target Target, style Style) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if target == Stream(cuda.StreamPerThread) {
		return ErrPerThread
	}
	e.waiting.Add(1)
	defer e.waiting.Add(-1)
	w := e.newWaiter(target, style)
	err := w.wait(ctx, stop)
	e.retire(w, err)
	return err
}

func (e *Engine) crowded() bool { return e.waiting.Load() > fewWaiters }

// run calls fn where it is safe to use the context's handles.
func (e *Engine) run(fn func() error) error {
	if err := e.Alive(); err != nil {
		return err
	}
	return e.Binding.Run(fn)
}

// runInTurn is run for what every waiter does on its own goroutine. One that is
// held up in there keeps a thread, so a crowd goes in one at a time.
func (e *Engine) runInTurn(fn func() error) error {
	if e.crowded() {
		e.turnstile.Lock()
		defer e.turnstile.Unlock()
	}
	return e.run(fn)
}

// Close frees the engine's events, stream and timers. No Wait may be running.
func (e *Engine) Close() {
	e.helpers.Wait()
	e.crowd.close()
	for _, s := range e.seats {
		s.timer.Close()
	}
	var events []cuda.Event
	for _, w := range e.idle {
		events = append(events, w.marker)
	}
	for i := range e.alarms {
		if a := &e.alarms[i]; a.bell != nil {
			a.bell.Close()
			events = append(events, a.rang)
		}
	}
	e.free(func() {
		for _, event := range events {
			e.destroyEvent(event)
		}
		e.relay.destroy()
	})
}

// free calls destroy in the context. Others may keep that for long, so failing to
// enter it is worth a second try. After a reset or a fault, things go with the context.
func (e *Engine) free(destroy func()) {
	entered := false
	for try := 0; try < 2 && !entered; try++ {
		_ = e.runInTurn(func() error {
			entered = true
			destroy()
			return nil
		})
	}
}

func (e *Engine) destroyEvent(event cuda.Event) {
	if event != 0 {
		_ = e.Driver.EventDestroy(event)
	}
}

// pool is a free list. Unlike sync.Pool it never drops what it holds.
type pool[T any] []T

func (p *pool[T]) put(item T) { *p = append(*p, item) }

func (p *pool[T]) take() (item T, ok bool) {
	last := len(*p) - 1
	if last < 0 {
		return item, false
	}
	item, *p = (*p)[last], (*p)[:last]
	return item, true
}
