package cudatest

import (
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
)

type threadID uint64

// thread is what the driver keeps for an OS thread. Only threads that differ
// from a new one have an entry in Sim.threads.
type thread struct {
	stack   []*device
	capture cuda.CaptureMode
}

func (s *Sim) current(id threadID) *device {
	if t := s.threads[id]; t != nil && len(t.stack) > 0 {
		return t.stack[len(t.stack)-1]
	}
	return nil
}

func (c call) editThread(edit func(*thread)) {
	t := c.threads[c.caller]
	if t == nil {
		if last := len(c.idleThreads) - 1; last >= 0 {
			t, c.idleThreads = c.idleThreads[last], c.idleThreads[:last]
		} else {
			t = new(thread)
		}
		c.threads[c.caller] = t
	}
	edit(t)
	if len(t.stack) == 0 && t.capture == cuda.CaptureGlobal {
		delete(c.threads, c.caller)
		c.idleThreads = append(c.idleThreads, t) // so that the caller's hot path does not allocate
	}
}

func (c call) getCurrent() cuda.Result {
	if c.device == nil {
		return put(c.args[0], uintptr(0))
	}
	return put(c.args[0], c.device.handle)
}

func (c call) push() cuda.Result {
	if c.device == nil || c.args[0] != c.device.handle {
		return cuda.ErrorInvalidContext
	}
	c.editThread(func(t *thread) { t.stack = append(t.stack, c.device) })
	return ok
}

// setCurrent replaces the top of the thread's stack, and with no context it pops that.
func (c call) setCurrent() cuda.Result {
	if c.args[0] != 0 && (c.device == nil || c.args[0] != c.device.handle) {
		return cuda.ErrorInvalidContext
	}
	c.editThread(func(t *thread) { t.stack = t.stack[:max(len(t.stack)-1, 0)] })
	if c.args[0] == 0 {
		return ok
	}
	return c.push()
}

func (c call) pop() cuda.Result {
	if c.device == nil {
		return cuda.ErrorInvalidContext
	}
	c.editThread(func(t *thread) { t.stack = t.stack[:len(t.stack)-1] })
	if c.args[0] == 0 {
		return ok
	}
	return put(c.args[0], c.device.handle)
}

func (c call) exchangeCaptureMode() cuda.Result {
	mode := abi.At[cuda.CaptureMode](c.args[0])
	if mode == nil || *mode > cuda.CaptureRelaxed {
		return cuda.ErrorInvalidValue
	}
	c.editThread(func(t *thread) { t.capture, *mode = *mode, t.capture })
	return ok
}
