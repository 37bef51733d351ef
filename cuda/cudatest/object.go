package cudatest

import (
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
)

type objectKind uint8

const (
	contextObject objectKind = iota
	streamObject
	eventObject
)

// object is what a handle stands for.
type object struct {
	kind     objectKind
	device   *device
	backlog  backlog
	blocking bool            // a stream that synchronizes with the null stream
	policy   cuda.SyncPolicy // if it overrides the context's mode
	queue    *hardwareQueue  // a stream's, once it has been used
	capture  *capture        // a stream's, or the one in which an event was recorded

	timed      bool // an event that takes a timestamp
	recordedAt time.Time
}

func (s *Sim) register(o *object) uintptr {
	s.lastHandle++
	s.objects[s.lastHandle] = o
	return s.lastHandle
}

func (s *Sim) object(handle uintptr, kind objectKind) (*object, cuda.Result) {
	o := s.objects[handle]
	if o == nil || o.kind != kind {
		return nil, cuda.ErrorInvalidHandle
	}
	if code := o.device.usable(); code != ok {
		return nil, code
	}
	if _, live := o.device.objects[o]; !live && kind != contextObject {
		return nil, cuda.ErrorInvalidHandle // from an earlier life of the context
	}
	return o, ok
}

// stream takes the per-thread stream for the null stream.
func (s *Sim) stream(caller threadID, handle uintptr) (*object, cuda.Result) {
	if handle > uintptr(cuda.StreamPerThread) {
		return s.object(handle, streamObject)
	}
	d := s.current(caller)
	if code := d.usable(); code != ok {
		return nil, code
	}
	return d.null, ok
}

func (c call) create(o *object) cuda.Result {
	o.device = c.device
	c.device.objects[o] = struct{}{}
	return put(c.args[0], c.register(o))
}

func (c call) streamCreate() cuda.Result {
	return c.create(&object{kind: streamObject, blocking: cuda.StreamFlags(c.args[1])&cuda.StreamNonBlocking == 0})
}

func (c call) streamFlags(stream *object) cuda.Result {
	if stream.blocking {
		return put(c.args[1], cuda.StreamFlags(0))
	}
	return put(c.args[1], cuda.StreamNonBlocking)
}

func (c call) eventCreate() cuda.Result {
	flags := cuda.EventFlags(c.args[1])
	event := &object{kind: eventObject, policy: cuda.SyncSpin, timed: flags&cuda.EventDisableTiming == 0}
	if flags&cuda.EventBlockingSync != 0 {
		event.policy = cuda.SyncBlock
	}
	return c.create(event)
}

func (c call) destroy(o *object) cuda.Result {
	if o == o.device.null {
		return cuda.ErrorInvalidHandle
	}
	if o.queue != nil {
		o.queue.streams--
	}
	delete(c.objects, c.args[0])
	delete(c.capturing, o)
	delete(o.device.objects, o)
	return ok
}

func (c call) streamSetAttribute(stream *object) cuda.Result {
	policy := abi.At[cuda.SyncPolicy](c.args[2])
	if c.args[1] != abi.StreamAttributeSyncPolicy || policy == nil || *policy < cuda.SyncAuto || *policy > cuda.SyncBlock {
		return cuda.ErrorInvalidValue
	}
	stream.policy = *policy
	return ok
}
