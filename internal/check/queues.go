package check

import (
	"os"
	"strconv"
	"strings"
)

// A context's streams share its hardware queues. The driver has no call that tells
// their number, so it is worked out from QueuesVariable, which sets it.
const (
	QueuesVariable = "CUDA_DEVICE_MAX_CONNECTIONS"
	MaxQueues      = 32
	defaultQueues  = 8
	mpsQueues      = 2
)

// RequestedQueues returns the number that the variable asks for, or 0 if it holds no positive number.
func RequestedQueues() int {
	count, _ := strconv.Atoi(strings.TrimSpace(os.Getenv(QueuesVariable)))
	return max(count, 0)
}

// HardwareQueues returns how many queues a context gets, on a device that does or does not go through MPS.
func HardwareQueues(mps bool) int {
	switch requested := RequestedQueues(); {
	case requested > 0:
		return min(requested, MaxQueues)
	case mps:
		return mpsQueues
	default:
		return defaultQueues
	}
}

// OddQueues returns the variable's value if NVIDIA does not document its effect, and else "".
func OddQueues() string {
	if count := RequestedQueues(); 1 <= count && count <= MaxQueues {
		return ""
	}
	return os.Getenv(QueuesVariable)
}

// TooFewQueues says that streams outnumber the queues, and that more can be had.
func TooFewQueues(streams, queues int) bool { return streams > queues && queues < MaxQueues }
