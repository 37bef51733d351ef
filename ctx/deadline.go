package cudactx

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// A driver call cannot be interrupted. To keep a deadline, we leave it running
// in a goroutine, and undo its work if it ever returns.

const (
	// changePatience and statusPatience bound the calls that take no context.
	changePatience = 5 * time.Second
	statusPatience = time.Second
	// rollbackGrace is how long a rollback may hold up a caller whose time is up.
	rollbackGrace = 250 * time.Millisecond
)

// within returns work's result, or an error as soon as ctx ends. A success that
// comes too late goes to discard, which may be nil.
func within[T any](ctx context.Context, work func() (T, error), discard func(T)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if ctx.Done() == nil {
		return work()
	}
	type outcome struct {
		value T
		err   error
	}
	delivered := make(chan outcome) // unbuffered, so that exactly one side ends up with the value
	go func() {
		value, err := work()
		select {
		case delivered <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case o := <-delivered:
		return o.value, o.err
	case <-ctx.Done():
		return none, noAnswer(ctx.Err())
	}
}

// doWithin is within for work without a result.
func doWithin(ctx context.Context, work func() error) error {
	_, err := within(ctx, func() (struct{}, error) { return struct{}{}, work() }, nil)
	return err
}

func noAnswer(cause error) error {
	return fmt.Errorf("gave up waiting for the driver; if it stays silent, see nvidia-smi and the kernel log: %w", cause)
}

// rollBack runs undo to its end, but waits for it only a little longer than ctx lasts.
func rollBack(ctx context.Context, undo func() error) error {
	done := make(chan error, 1)
	go func() { done <- undo() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(rollbackGrace):
		return nil
	}
}

// gate is a mutex that one can give up waiting for.
type gate struct {
	slot      chan struct{}
	heldSince atomic.Pointer[time.Time]
}

func newGate() *gate { return &gate{slot: make(chan struct{}, 1)} }

func (g *gate) lock(ctx context.Context) error {
	select {
	case g.slot <- struct{}{}:
		now := time.Now()
		g.heldSince.Store(&now)
		return nil
	case <-ctx.Done():
		return noAnswer(ctx.Err())
	}
}

func (g *gate) unlock() {
	g.heldSince.Store(nil)
	<-g.slot
}

func (g *gate) heldLongerThan(d time.Duration) bool {
	since := g.heldSince.Load()
	return since != nil && time.Since(*since) >= d
}
