package cudatest

import (
	"slices"
	"sync"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/internal/timer"
)

func (d *device) faultWith(code cuda.Result) {
	d.fault = code
	d.finishAll()
}

func (d *device) faulted() cuda.Result {
	if d.fault == ok && !d.faultAt.IsZero() && !time.Now().Before(d.faultAt) {
		d.faultWith(cuda.ErrorIllegalAddress)
	}
	return d.fault
}

// await holds the caller until the work has ended, asleep or burning CPU as the driver would.
func (s *Sim) await(d *device, work backlog, asleep bool) {
	if !time.Now().Before(work.end()) {
		return
	}
	asleep = asleep || timer.InBubble() // where spinning would stop the clock
	for work = slices.Clone(work); time.Now().Before(work.end()); d.retime(work) {
		until, retimed := work.end(), d.retimed
		s.unlocked(func() {
			if asleep {
				select {
				case <-retimed:
				case <-time.After(time.Until(until)):
				}
			}
			for time.Now().Before(until) {
				select {
				case <-retimed:
					return
				default:
				}
			}
		})
	}
}

func (c call) query(o *object) cuda.Result {
	if code := c.disturbCaptures(o); code != ok {
		return code
	}
	if time.Now().Before(o.pending().end()) {
		return cuda.ErrorNotReady
	}
	return o.device.faulted()
}

func (c call) synchronize(o *object) cuda.Result {
	if code := c.disturbCaptures(o); code != ok {
		return code
	}
	asleep := o.policy == cuda.SyncBlock || (o.policy == 0 && o.device.inForce&schedBits == schedBlock)
	if asleep && o.kind == streamObject {
		o.holdQueue()
	}
	c.await(o.device, o.pending(), asleep)
	return o.device.faulted()
}

func (c call) ctxSynchronize() cuda.Result {
	if c.ruinCaptures(c.device.owns) {
		return cuda.ErrorStreamCaptureUnsupported
	}
	c.await(c.device, c.device.backlog, c.device.inForce&schedBits == schedBlock)
	return c.device.faulted()
}

func (c call) ctxRecordEvent() cuda.Result {
	event, code := c.object(c.args[1], eventObject)
	if code != ok {
		return code
	}
	if c.ruinCaptures(c.device.owns) {
		return cuda.ErrorStreamCaptureUnsupported
	}
	event.recordedAt, event.backlog, event.capture = time.Now(), append(event.backlog[:0], c.device.backlog...), nil
	return ok
}

func (c call) eventRecord(event *object) cuda.Result {
	stream, code := c.stream(c.caller, c.args[1])
	switch {
	case code != ok:
		return code
	case stream.device != event.device:
		return cuda.ErrorInvalidHandle
	case c.ruinCaptures(stream.includes):
		return cuda.ErrorStreamCaptureImplicit
	}
	if stream.capture == nil {
		stream.followNullStreamRules()
	}
	event.recordedAt, event.backlog, event.capture = time.Now(), append(event.backlog[:0], stream.pending()...), stream.capture
	if stream.capture == nil && (event.timed || event.policy == cuda.SyncBlock) {
		stream.holdQueue()
	}
	return ok
}

func (c call) elapsedTime() cuda.Result {
	var ends [2]time.Time
	for i := range ends {
		event, code := c.object(c.args[1+i], eventObject)
		switch {
		case code != ok:
			return code
		case event.capture != nil && event.capture.ended:
			return cuda.ErrorInvalidValue
		case event.capture != nil:
			return cuda.ErrorCapturedEvent
		case !event.timed || event.recordedAt.IsZero():
			return cuda.ErrorInvalidHandle
		case time.Now().Before(event.backlog.end()):
			return cuda.ErrorNotReady
		}
		ends[i] = latest(event.recordedAt, event.backlog.end())
	}
	return put(c.args[0], float32(ends[1].Sub(ends[0]).Seconds()*1000))
}

func (c call) streamWaitEvent(stream *object) cuda.Result {
	event, code := c.object(c.args[1], eventObject)
	switch {
	case code != ok:
		return code
	case event.capture == nil:
		stream.backlog.add(time.Now(), event.backlog...)
	case event.capture.ended:
		return cuda.ErrorInvalidValue
	default:
		c.join(stream, event.capture)
	}
	return ok
}

// launchHostFunc calls a C function when the stream's work ends, unless that is by a fault.
func (c call) launchHostFunc(stream *object) cuda.Result {
	if stream.capture != nil {
		return ok
	}
	stream.holdQueue()
	d, function, args := stream.device, abi.Func{Address: c.args[1]}, []uintptr{c.args[2]}
	after := slices.Clone(stream.pending())
	var due *time.Timer
	due = time.AfterFunc(time.Until(after.end()), sync.OnceFunc(func() {
		c.mu.Lock()
		delete(d.hostFuncs, due)
		fault := d.faulted()
		c.mu.Unlock()
		if fault == ok {
			function.Call(args)
		}
	}))
	d.hostFuncs[due] = after
	return ok
}
