//go:build !linux && !windows

package cudatest

import (
	"bytes"
	"runtime"
	"strconv"
)

// currentThreadID stands in the goroutine's number, since pure Go has no thread
// ID here. For a goroutine locked to its thread, that comes to the same.
func currentThreadID() threadID {
	var trace [64]byte
	words := bytes.Fields(trace[:runtime.Stack(trace[:], false)]) // "goroutine 7 [running]:"
	id, _ := strconv.ParseUint(string(words[1]), 10, 64)
	return threadID(id)
}
