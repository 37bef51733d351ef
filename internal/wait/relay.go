package wait

import (
	"sync"

	"github.com/cudactx/cudactx/cuda"
)

// relay is a stream of our own, for putting something behind an event. There is
// only one, because a stream takes half a MiB of GPU memory, and the driver waits
// for all running work whenever it has to make room for more of them.
// Its methods need Engine.run.
type relay struct {
	driver *cuda.Driver
	mu     sync.Mutex
	stream cuda.Stream
}

// follow calls fn with a stream that waits for the event's present recording, and
// for nothing else.
func (r *relay) follow(event cuda.Event, fn func(cuda.Stream) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.clear(); err != nil {
		return err
	}
	if err := r.driver.StreamWaitEvent(r.stream, event); err != nil {
		return err
	}
	// Following a captured event draws the stream into that capture, which shows
	// it without harm. The stream is then of no more use.
	if err := refuseCapture(r.driver, r.stream); err != nil {
		r.destroy()
		_ = r.clear() // at once, before another stream takes its room
		return err
	}
	return fn(r.stream)
}

// clear leaves an idle stream. A stream cannot forget what it waits for, so a busy
// one is replaced: the new one takes its room, and what was queued still happens.
func (r *relay) clear() (err error) {
	if r.stream != 0 {
		if idle, err := r.driver.StreamQuery(r.stream); idle || err != nil {
			return err
		}
		r.destroy()
	}
	r.stream, err = r.driver.StreamCreate(cuda.StreamNonBlocking)
	return err
}

func (r *relay) destroy() {
	if r.stream != 0 {
		_ = r.driver.StreamDestroy(r.stream) // else it goes with the context
		r.stream = 0
	}
}
