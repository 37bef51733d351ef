package cudatest

import "github.com/cudactx/cudactx/cuda"

// allocation is GPU memory, with an address and an ID but no contents.
type allocation struct {
	device   *device
	bufferID uint64
	bytes    uint64
}

const (
	addressStep       = 512
	bufferIDAttribute = 7 // CU_POINTER_ATTRIBUTE_BUFFER_ID
)

// memAlloc takes the lowest free address, since a GPU uses its addresses again too.
func (c call) memAlloc() cuda.Result {
	if c.args[0] == 0 || c.args[1] == 0 {
		return cuda.ErrorInvalidValue
	}
	bytes := uint64(c.args[1])
	if c.device.MemoryBytes != 0 && bytes > c.freeBytes() { // a device of no stated size is never full
		return cuda.ErrorOutOfMemory
	}
	address := uintptr(addressStep)
	for c.allocations[address].device != nil {
		address += addressStep
	}
	c.lastHandle++
	c.allocations[address] = allocation{c.device, uint64(c.lastHandle), bytes}
	return put(c.args[0], address)
}

func (c call) memFree() cuda.Result {
	if _, allocated := c.allocations[c.args[0]]; !allocated && c.args[0] != 0 {
		return cuda.ErrorInvalidValue
	}
	delete(c.allocations, c.args[0])
	return ok
}

func (c call) memInfo() cuda.Result {
	return max(put(c.args[0], c.freeBytes()), put(c.args[1], c.device.MemoryBytes))
}

func (c call) freeBytes() uint64 {
	free := c.device.MemoryBytes
	for _, a := range c.allocations {
		if a.device == c.device {
			free -= min(free, a.bytes)
		}
	}
	return free
}

func (c call) pointerAttribute() cuda.Result {
	a, allocated := c.allocations[c.args[2]]
	if !allocated || c.args[1] != bufferIDAttribute {
		return cuda.ErrorInvalidValue
	}
	return put(c.args[0], a.bufferID)
}
