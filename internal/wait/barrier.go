package wait

import (
	"context"
	"sync"

	"github.com/cudactx/cudactx/internal/timer"
)

// barrier waits for a whole context on drivers that cannot record one in an
// event. One thread calls cuCtxSynchronize, once for all who asked before the
// call began.
type barrier struct {
	mu      sync.Mutex
	running bool
	next    *round
}

type round struct {
	waiters int // guarded by barrier.mu
	ended   chan struct{}
	err     error
}

func (e *Engine) synchronize(ctx context.Context, stop <-chan struct{}) error {
	start := timer.Now()
	defer func() { e.Counters.add(Stats{Waits: 1, Asleep: timer.Now() - start}) }()

	b := &e.barrier
	b.mu.Lock()
	if b.next == nil {
		b.next = &round{ended: make(chan struct{})}
	}
	r := b.next
	r.waiters++
	if !b.running {
		b.running = true
		e.helpers.Go(e.runRounds)
	}
	b.mu.Unlock()

	select {
	case <-r.ended:
		return r.err
	case <-ctx.Done():
	case <-stop:
	}
	b.mu.Lock()
	if r.waiters--; r.waiters == 0 && b.next == r {
		b.next = nil // it could ruin a capture that begins after we have left
	}
	b.mu.Unlock()
	return interrupted(ctx, stop)
}

func (e *Engine) runRounds() {
	b := &e.barrier
	for {
		b.mu.Lock()
		r := b.next
		b.next, b.running = nil, r != nil
		b.mu.Unlock()
		if r == nil {
			return
		}
		r.err = e.run(func() error {
			if err := refuseCapture(e.Driver, 0); err != nil {
				return err
			}
			return e.Driver.CtxSynchronize()
		})
		close(r.ended)
	}
}
