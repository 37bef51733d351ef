// Package wait waits for GPU work without the driver's blocking calls.
//
// A waiter queries its work at the times that package predict chooses, and
// passes the time between in one of three ways. In a seat, it naps on its own
// thread, which is the most punctual. In the crowd, it parks while one goroutine
// looks for everyone. Under an alarm, it parks until an interrupt or the
// predicted end. Seats and alarms are few, so threads do not grow with waiters.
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
	ErrCapturing = errors.New("the stream is capturing a graph, so it has no work to wait for; end the capture first")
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

// fewWaiters is how many waiters get events of their own. An event behind a
// kernel holds up the other streams on the same one of the driver's eight
// hardware queues, so beyond a few waiters, streams are only queried.
const fewWaiters = 4

// Config is what an engine needs. The context must stay retained until Close
// has returned.
type Config struct {
	Driver  *cuda.Driver
	Context cuda.Context
	// Alive fails once the context has been reset, which leaves every handle dangling.
	Alive    func() error
	Counters *Counters
}

// Engine serves the waits on one context. It is safe for concurrent use, and
// runs nothing while there is nothing to wait for.
type Engine struct {
	Config
	binding          *thread.Binding
	canRecordContext bool
	seatLimit        int32

	waiting     atomic.Int32
	helpers     sync.WaitGroup
	naps, parks predict.Lateness
	crowd       crowd
	barrier     barrier
	turnstile   sync.Mutex // see runInTurn

	mu      sync.Mutex
	memory  memory
	idle    pool[*waiter]
	markers pool[cuda.Event]
	seats   pool[*seat]
	alarms  pool[*alarm]
	// alarmCount includes the alarms in use.
	alarmCount int
}

// New makes no driver call.
func New(config Config) *Engine {
	_, err := config.Driver.Func("cuCtxRecordEvent")
	e := &Engine{
		Config: config, binding: thread.Bind(config.Driver, config.Context),
		canRecordContext: err == nil, seatLimit: int32(max(runtime.GOMAXPROCS(0)/2, 1)),
	}
	e.crowd.init(e)
	return e
}

// Wait returns nil once the work that was queued before the call has finished.
// Closing stop ends it with ErrStopped.
func (e *Engine) Wait(ctx context.Context, stop <-chan struct{}, target Target, style Style) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if target == Stream(cuda.StreamPerThread) {
		return ErrPerThread
	}
	if target.kind == wholeContext && !e.canRecordContext {
		return e.synchronize(ctx, stop)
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
	return e.binding.Run(fn)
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

// Close frees the engine's events, streams and timers. No Wait may be running.
// An alarm that is still set makes it wait for that alarm's work.
func (e *Engine) Close() {
	e.helpers.Wait()
	e.crowd.close()
	for _, s := range e.seats {
		s.timer.Close()
	}
	if len(e.markers)+len(e.alarms) == 0 {
		return
	}
	// Others may keep the context for long, so failing to enter it is worth a second
	// try. What cannot be destroyed, after a reset or a fault, goes with the context.
	if e.run(e.destroyIdle) != nil {
		_ = e.run(e.destroyIdle)
	}
}

func (e *Engine) destroyIdle() error {
	for _, marker := range e.markers {
		_ = e.Driver.EventDestroy(marker)
	}
	for _, a := range e.alarms {
		a.destroy()
	}
	e.markers, e.alarms = nil, nil
	return nil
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
