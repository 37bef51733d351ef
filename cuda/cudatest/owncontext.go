package cudatest

import (
	"slices"

	"github.com/cudactx/cudactx/cuda"
)

// A context from cuCtxCreate is simulated as a second device with the same ordinal, which is
// not in Sim.devices. So it has streams and work of its own, and Sim's methods that take an
// ordinal concern only the primary context.

func (c call) ctxCreate() cuda.Result {
	flags := cuda.ContextFlags(c.args[1]) &^ mapHostBit
	if !validFlags(flags) {
		return cuda.ErrorInvalidValue
	}
	own := c.newDevice(c.device.ordinal, c.device.Device)
	c.lastHandle++
	own.active, own.id, own.inForce = true, cuda.ContextID(c.lastHandle), flags
	c.editThread(func(t *thread) { t.stack = append(t.stack, own) })
	return put(c.args[0], own.handle)
}

func (c call) ctxDestroy() cuda.Result {
	own := c.device
	if own == nil || c.args[0] != own.handle || !own.active || slices.Contains(c.devices, own) {
		return cuda.ErrorInvalidContext
	}
	c.await(own, own.backlog, true)
	c.destroyContext()
	if c.current(c.caller) == own {
		c.editThread(func(t *thread) { t.stack = t.stack[:len(t.stack)-1] })
	}
	return ok
}

func (c call) ctxDevice() cuda.Result {
	if c.device == nil {
		return cuda.ErrorInvalidContext
	}
	return put(c.args[0], int32(c.device.ordinal))
}
