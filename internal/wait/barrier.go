package wait

import (
	"context"
	"slices"
	"sync"
)

// barrier waits for a whole context on drivers that cannot record one in an
// event. One thread calls cuCtxSynchronize, once for all who asked before the
// call began.
type barrier struct {
	engine *Engine

	mu            sync.Mutex
	helper        helper
	current, next []*waiter
}

func (b *barrier) init(e *Engine) { b.engine, b.helper = e, newHelper(&e.helpers, b.serveAll) }

func (b *barrier) await(ctx context.Context, stop <-chan struct{}, w *waiter) error {
	defer func() { w.asleep = w.elapsed() }()
	b.mu.Lock()
	b.next = append(b.next, w)
	b.helper.start()
	b.mu.Unlock()

	select {
	case err := <-w.returned:
		return err
	case <-ctx.Done():
	case <-stop:
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(w.returned) > 0 {
		return <-w.returned
	}
	// A call made for nobody could ruin a capture that begins after we have left.
	isLeaving := func(other *waiter) bool { return other == w }
	b.current, b.next = slices.DeleteFunc(b.current, isLeaving), slices.DeleteFunc(b.next, isLeaving)
	return interrupted(ctx, stop)
}

func (b *barrier) serveAll() {
	e := b.engine
	for err := error(nil); b.nextRound(err); {
		err = e.run(func() error {
			if err := refuseCapture(e.Driver, 0); err != nil {
				return err
			}
			return e.Driver.CtxSynchronize()
		})
	}
}

// nextRound ends the current round with err, and reports whether there is another.
func (b *barrier) nextRound(err error) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range b.current {
		w.returned <- err
	}
	clear(b.current)
	b.current, b.next = b.next, b.current[:0]
	b.helper.running = len(b.current) > 0
	return b.helper.running
}
