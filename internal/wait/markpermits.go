package wait

import (
	"context"
	"sync"
)

// maxMarking is how many goroutines may be in the driver to mark work.
const maxMarking = 8

// markPermits limits the goroutines that mark work. The driver holds one up while another
// thread is launching into a full queue, and each one that is held up keeps a thread.
//
// Goroutines line up by target, and only the head of a line may take a permit. So a target
// that is held up keeps one permit, and waits for the other targets go on.
type markPermits struct {
	taken chan struct{} // holds an item for each permit that is out

	mu        sync.Mutex // guards the following, and each line's target and length
	lines     map[Target]*line
	freeLines stack[*line] // reused, so that a wait does not allocate
}

// line is the goroutines that want to mark one target.
type line struct {
	target Target
	length int
	head   chan struct{} // holds an item while one of them has a permit, or is next for one
}

// take waits for a permit, until ctx ends or the request's owner stops. It returns the
// line to pass to giveBack.
func (p *markPermits) take(ctx context.Context, r Request) (*line, error) {
	l := p.join(r.Target)
	if err := acquire(ctx, r.Owner, l.head); err != nil {
		p.leave(l)
		return nil, err
	}
	if err := acquire(ctx, r.Owner, p.taken); err != nil {
		<-l.head
		p.leave(l)
		return nil, err
	}
	return l, nil
}

func (p *markPermits) giveBack(l *line) {
	<-p.taken
	<-l.head
	p.leave(l)
}

// acquire puts an item into the semaphore, unless ctx ends or owner is closed first.
func acquire(ctx context.Context, owner <-chan struct{}, semaphore chan<- struct{}) error {
	// Try the semaphore alone first: a select locks all its channels, and many waits share the other two.
	select {
	case semaphore <- struct{}{}:
		return nil
	default:
	}
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-owner:
		return ErrStopped
	}
}

// join adds the caller to the target's line. All events share one line, since they
// would wait for each other at the helper streams anyway.
func (p *markPermits) join(target Target) *line {
	target.event = 0
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lines[target]
	if l == nil {
		l = p.freeLines.pop()
		if l == nil {
			l = &line{head: make(chan struct{}, 1)}
		}
		l.target, p.lines[target] = target, l
	}
	l.length++
	return l
}

func (p *markPermits) leave(l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.length--
	if l.length > 0 {
		return
	}
	delete(p.lines, l.target)
	if len(p.freeLines) < maxFree {
		p.freeLines.push(l)
	}
}
