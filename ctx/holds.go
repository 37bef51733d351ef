package cudactx

import (
	"sync"

	"github.com/cudactx/cudactx/cuda"
)

// holds counts the retains of all managers, so that one manager does not reset a
// context under another. It is the only state that managers share.
var holds struct {
	sync.Mutex
	count map[holdKey]int
}

type holdKey struct {
	driver  *cuda.Driver
	ordinal int
}

func (d *device) addHold(delta int) {
	key := holdKey{d.manager.driver, d.ordinal}
	holds.Lock()
	defer holds.Unlock()
	if holds.count == nil {
		holds.count = map[holdKey]int{}
	}
	if holds.count[key] += delta; holds.count[key] == 0 {
		delete(holds.count, key)
	}
}

func (d *device) heldInProcess() bool {
	holds.Lock()
	defer holds.Unlock()
	return holds.count[holdKey{d.manager.driver, d.ordinal}] > 0
}
