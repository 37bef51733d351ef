package cudactx

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/cudactx/cudactx/cuda"
)

// shared is what all the managers in the process have in common for one device,
// since they have its primary context in common.
type shared struct {
	// turn guards reading and writing the flags, releasing and resetting. It is
	// not held during the driver's retain, which is slow.
	turn *gate
	// holds counts the managers' retains, from before they are made.
	holds atomic.Int32
	// decider is the manager whose mode was put in force last. The turn guards it.
	decider managerID
}

type managerID uint64

var lastManagerID atomic.Uint64

// sharedByDevice has weak keys, so that a test's simulator can be collected.
var sharedByDevice struct {
	sync.Mutex
	entries map[sharedKey]*shared
}

type sharedKey struct {
	driver  weak.Pointer[cuda.Driver]
	ordinal int
}

func sharedFor(driver *cuda.Driver, ordinal int) *shared {
	all, key := &sharedByDevice, sharedKey{weak.Make(driver), ordinal}
	all.Lock()
	defer all.Unlock()
	if all.entries == nil {
		all.entries = map[sharedKey]*shared{}
	}
	if all.entries[key] == nil {
		all.entries[key] = &shared{turn: newGate()}
		runtime.AddCleanup(driver, forgetShared, key)
	}
	return all.entries[key]
}

func forgetShared(key sharedKey) {
	sharedByDevice.Lock()
	defer sharedByDevice.Unlock()
	delete(sharedByDevice.entries, key)
}
