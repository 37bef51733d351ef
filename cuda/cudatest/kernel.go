package cudatest

import (
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
)

// The simulator knows the measuring kernels of internal/bench/kernel by name, and
// no others. The examples have a kernel of the first one's name too.
const (
	busyKernel uintptr = iota + 1
	faultKernel
	printKernel
)

func (c call) moduleLoad() cuda.Result { return put(c.args[0], c.device.handle) }

func (c call) moduleFunction() cuda.Result {
	const notFound = 500
	var name []byte
	for at := c.args[2]; at != 0 && *abi.At[byte](at) != 0; at++ {
		name = append(name, *abi.At[byte](at))
	}
	switch string(name) {
	case "cudactx_busy":
		return put(c.args[0], busyKernel)
	case "cudactx_fault":
		return put(c.args[0], faultKernel)
	case "cudactx_print":
		return put(c.args[0], printKernel)
	default:
		return notFound
	}
}

func (c call) launch() cuda.Result {
	const functionArg, streamArg, paramsArg = 0, 8, 9
	stream, code := c.stream(c.caller, c.args[streamArg])
	if code != ok {
		return code
	}
	switch c.args[functionArg] {
	case busyKernel:
		stream.enqueue(*abi.At[time.Duration](*abi.At[uintptr](c.args[paramsArg])))
	case printKernel:
		stream.enqueue(0)
		stream.device.printed = true
	case faultKernel:
		stream.enqueue(0)
		stream.device.faultAt = stream.backlog.end()
	default:
		return cuda.ErrorInvalidHandle
	}
	return ok
}
