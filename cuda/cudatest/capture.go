package cudatest

import "github.com/cudactx/cudactx/cuda"

// capture is a graph capture. It yields no graph: only whether it stays valid
// is simulated.
type capture struct {
	mode   cuda.CaptureMode
	thread threadID
	ruined bool
	ended  bool
}

func (c call) beginCapture(stream *object) cuda.Result {
	if stream == stream.device.null || stream.capture != nil {
		return cuda.ErrorStreamCaptureUnsupported
	}
	c.join(stream, &capture{mode: cuda.CaptureMode(c.args[1]), thread: c.caller})
	return ok
}

func (s *Sim) join(stream *object, c *capture) {
	stream.capture = c
	s.capturing[stream] = struct{}{}
}

func (c call) endCapture(stream *object) cuda.Result {
	const illegalState = 401
	ended := stream.capture
	if ended == nil {
		return illegalState
	}
	ended.ended = true
	for member := range c.capturing {
		if member.capture == ended {
			member.capture = nil
			delete(c.capturing, member)
		}
	}
	if ended.ruined {
		return cuda.ErrorStreamCaptureInvalidated
	}
	return put(c.args[1], uintptr(0))
}

func (c call) isCapturing(stream *object) cuda.Result {
	for other := range c.capturing {
		if stream.includes(other) {
			return cuda.ErrorStreamCaptureImplicit
		}
	}
	return putBool(c.args[1], stream.capture != nil)
}

func (d *device) owns(o *object) bool { return o.device == d }

func (o *object) includes(other *object) bool {
	return o == o.device.null && other.device == o.device && other.blocking
}

// ruinCaptures ruins those on the streams picked, and reports whether there were any.
func (s *Sim) ruinCaptures(pick func(stream *object) bool) (ruined bool) {
	for stream := range s.capturing {
		if pick(stream) {
			stream.capture.ruined, ruined = true, true
		}
	}
	return ruined
}

// disturbCaptures is what a query of o, or a wait for it, does to captures.
func (c call) disturbCaptures(o *object) cuda.Result {
	if o.capture != nil {
		if o.capture.ended {
			return cuda.ErrorInvalidValue
		}
		o.capture.ruined = true
		if o.kind == eventObject {
			return cuda.ErrorCapturedEvent
		}
		return cuda.ErrorStreamCaptureUnsupported
	}
	if c.ruinCaptures(o.includes) {
		return cuda.ErrorStreamCaptureImplicit
	}
	mode := cuda.CaptureGlobal
	if t := c.threads[c.caller]; t != nil {
		mode = t.capture
	}
	if c.ruinCaptures(func(stream *object) bool {
		if stream.capture.thread == c.caller {
			return mode != cuda.CaptureRelaxed && stream.capture.mode != cuda.CaptureRelaxed
		}
		return mode == cuda.CaptureGlobal && stream.capture.mode == cuda.CaptureGlobal
	}) {
		return cuda.ErrorStreamCaptureUnsupported
	}
	return ok
}
