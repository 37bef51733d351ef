package deadline

import (
	"context"
	"sync/atomic"
	"time"
)

// Mutex is a lock that one can give up waiting for.
type Mutex struct {
	slot   chan struct{}
	holder atomic.Pointer[Holder]
}

// Holder describes who has a Mutex.
type Holder struct {
	// Since is when it took the lock.
	Since time.Time
	// Err is the Err method of the context that it passed to Lock.
	Err func() error
}

// NewMutex returns an unlocked Mutex.
func NewMutex() *Mutex { return &Mutex{slot: make(chan struct{}, 1)} }

// Lock takes the lock, unless ctx ends first.
func (m *Mutex) Lock(ctx context.Context) error {
	select {
	case m.slot <- struct{}{}:
		m.holder.Store(&Holder{time.Now(), ctx.Err})
		return nil
	case <-ctx.Done():
		return NoAnswer(ctx.Err())
	}
}

// Unlock undoes a Lock that succeeded.
func (m *Mutex) Unlock() {
	m.holder.Store(nil)
	<-m.slot
}

// Holder returns who has the lock. It is nil while the lock is free.
func (m *Mutex) Holder() *Holder { return m.holder.Load() }

// Alone is Within under a lock. Work that hangs keeps the lock, so later callers
// give up without leaving a goroutine each.
func Alone[T any](ctx context.Context, lock *Mutex, work func() (T, error)) (T, error) {
	return Within(ctx, func() (none T, err error) {
		if err := lock.Lock(ctx); err != nil {
			return none, err
		}
		defer lock.Unlock()
		return work()
	}, nil)
}
