// Package deadline keeps a deadline across driver calls, which cannot be
// interrupted: it leaves them running in a goroutine, and undoes their work if they
// ever return.
package deadline

import (
	"context"
	"fmt"
)

// Within returns work's result, or an error as soon as ctx ends. A success that
// comes too late goes to discard, which may be nil.
func Within[T any](ctx context.Context, work func() (T, error), discard func(T)) (T, error) {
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
		return none, NoAnswer(ctx.Err())
	}
}

// Do is Within for work without a result.
func Do(ctx context.Context, work func() error) error {
	_, err := Within(ctx, func() (struct{}, error) { return struct{}{}, work() }, nil)
	return err
}

// NoAnswer wraps a context's error in a message that says the driver did not answer.
func NoAnswer(cause error) error {
	return fmt.Errorf("gave up waiting for the driver; if it stays silent, see nvidia-smi and the kernel log: %w", cause)
}
