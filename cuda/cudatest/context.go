package cudatest

import (
	"maps"
	"math/bits"
	"time"

	"github.com/cudactx/cudactx/cuda"
)

const (
	schedBits    cuda.ContextFlags = 0x07
	schedBlock   cuda.ContextFlags = 0x04
	mapHostBit   cuda.ContextFlags = 0x08
	coreDumpBits cuda.ContextFlags = 0x60
	syncMemOps   cuda.ContextFlags = 0x80
	settableBits cuda.ContextFlags = 0xf7
)

type primaryContext struct {
	handle      uintptr
	retains     int
	activations int
	fault       cuda.Result
	faultAt     time.Time     // when a queued kernel will fault, if not zero
	retimed     chan struct{} // closed and replaced when work ends before its time

	hostFuncs map[*time.Timer]backlog // queued, and not yet run
	jobs      []job                   // in the order queued; some may have ended
	lastJob   uint64
	scratch   backlog // for object.pending

	active   bool
	id       cuda.ContextID
	reported cuda.ContextFlags // by GetState, which misses most of cuCtxSetFlags
	inForce  cuda.ContextFlags
	limits   map[cuda.Limit]uint64
	printed  bool // a kernel has used printf, which fixes the size of its buffer
	peers    map[int]struct{}
	objects  map[*object]struct{} // live streams and events
	null     *object
	backlog  backlog // all its work
}

// clear forgets what a context loses when it is destroyed.
func (d *device) clear() {
	d.active, d.reported, d.inForce, d.printed = false, 0, 0, false
	d.limits, d.peers, d.objects = map[cuda.Limit]uint64{}, map[int]struct{}{}, map[*object]struct{}{}
	for i := range d.queues {
		d.queues[i] = new(hardwareQueue)
	}
	d.null = &object{kind: streamObject, device: d, blocking: true}
}

func (d *device) usable() cuda.Result {
	switch {
	case d == nil:
		return cuda.ErrorInvalidContext
	case !d.active:
		return cuda.ErrorContextIsDestroyed
	default:
		return d.faulted()
	}
}

func (c call) retain() cuda.Result {
	d := c.device
	if d.ComputeMode == cuda.ComputeProhibited {
		return cuda.ErrorUnknown // as cuda.h documents
	}
	if !d.active && d.ActivationTime > 0 {
		c.unlocked(func() { time.Sleep(d.ActivationTime) })
	}
	if !d.active {
		if d.faulted() != ok {
			return d.fault
		}
		c.lastHandle++
		d.active, d.id = true, cuda.ContextID(c.lastHandle)
		d.activations++
	}
	d.retains++
	return put(c.args[0], d.handle)
}

func (c call) release() cuda.Result {
	d := c.device
	if d.retains == 1 {
		c.await(d, d.backlog, true)
	}
	if d.retains == 0 {
		return cuda.ErrorInvalidContext
	}
	d.retains--
	if d.retains == 0 {
		c.destroyContext()
	}
	return ok
}

func (c call) releaseV1() cuda.Result {
	if c.device.retains == 0 {
		return ok
	}
	return c.release()
}

func (c call) reset() cuda.Result {
	c.await(c.device, c.device.backlog, true)
	c.destroyContext()
	return ok
}

func (c call) destroyContext() {
	d := c.device
	d.finishAll()
	for o := range d.objects {
		delete(c.capturing, o)
	}
	maps.DeleteFunc(c.allocations, func(_ uintptr, a allocation) bool { return a.device == d })
	if d == c.devices[d.ordinal] {
		for _, peer := range c.devices {
			delete(peer.peers, d.ordinal)
		}
	}
	d.clear()
}

func validFlags(flags cuda.ContextFlags) bool {
	return flags&^settableBits == 0 && bits.OnesCount32(uint32(flags&schedBits)) <= 1
}

func (c call) setFlags() cuda.Result {
	flags := cuda.ContextFlags(c.args[1])
	if !validFlags(flags) {
		return cuda.ErrorInvalidValue
	}
	c.device.reported, c.device.inForce = flags, flags
	return ok
}

func (c call) setFlagsV1() cuda.Result {
	if c.device.active {
		return cuda.ErrorPrimaryContextActive
	}
	return c.setFlags()
}

func (c call) getState() cuda.Result {
	return max(put(c.args[1], c.device.reported), putBool(c.args[2], c.device.active))
}

func (c call) ctxGetFlags() cuda.Result {
	if c.device == nil {
		return cuda.ErrorInvalidContext
	}
	return put(c.args[0], c.device.inForce&^coreDumpBits|mapHostBit)
}

func (c call) ctxSetFlags() cuda.Result {
	flags := cuda.ContextFlags(c.args[0])
	if !validFlags(flags) {
		return cuda.ErrorInvalidValue
	}
	c.device.inForce = flags
	c.device.reported = c.device.reported&^syncMemOps | flags&syncMemOps
	return ok
}

func (c call) ctxID() cuda.Result {
	if c.device == nil || !c.device.active {
		return c.device.usable()
	}
	return put(c.args[1], c.device.id)
}

func (c call) setLimit() cuda.Result {
	limit := cuda.Limit(c.args[0])
	if limit > cuda.LimitPersistingL2CacheSize || (limit == cuda.LimitPrintfFIFOSize && c.device.printed) {
		return cuda.ErrorInvalidValue
	}
	c.device.limits[limit] = uint64(c.args[1])
	return ok
}

func (c call) enablePeer() cuda.Result {
	peer, code := c.object(c.args[0], contextObject)
	if code != ok {
		return code
	}
	if !c.device.reaches(peer.device) {
		return cuda.ErrorPeerAccessUnsupported
	}
	if _, enabled := c.device.peers[peer.device.ordinal]; enabled {
		return cuda.ErrorPeerAccessAlreadyEnabled
	}
	c.device.peers[peer.device.ordinal] = struct{}{}
	return ok
}
