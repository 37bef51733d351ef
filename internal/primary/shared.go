package primary

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// shared is what all the managers in the process have in common for one GPU.
type shared struct {
	destroyLock *deadline.Mutex
	tag         atomic.Pointer[tag] // the newest, on a driver without context IDs

	// stateLock guards these, and the writes to destroying.
	stateLock      *deadline.Mutex
	destroying     atomic.Bool
	lastSeen       contextState
	writePostponed bool       // lastSeen has flags that are to be written once destroying is over
	mode           flags.Mode // in force, or Keep if no manager has set one
	// borrowed is the state just read, while the retain made to read it is being released
	// under the state lock. If the owner has let go, that waits for the GPU's work.
	borrowed atomic.Pointer[contextState]

	// mu guards these, and some fields of each Device, Activation and Change.
	mu       sync.Mutex
	holds    int // the managers' driver retains, from just before they are made
	changes  changeList
	limits   map[cuda.Limit]uint64 // those set on the life limitsID
	limitsID cuda.ContextID
}

// mayWaitForWork reports whether a release or reset of ours is in the driver, whose
// silence is then no sign of a hang.
func (s *shared) mayWaitForWork() bool { return s.destroying.Load() || s.borrowed.Load() != nil }

// process is what all the managers have in common for one driver. It must not
// refer to the driver, which it would keep from being collected.
type process struct {
	initLock *deadline.Mutex
	devices  map[int]*shared // by ordinal; processes.mu guards it
}

// processes has weak keys, so that a test's simulator can be collected.
var processes struct {
	mu       sync.Mutex
	byDriver map[weak.Pointer[cuda.Driver]]*process
}

func processFor(driver *cuda.Driver) *process {
	key := weak.Make(driver)
	processes.mu.Lock()
	defer processes.mu.Unlock()
	if processes.byDriver == nil {
		processes.byDriver = map[weak.Pointer[cuda.Driver]]*process{}
	}
	if processes.byDriver[key] == nil {
		processes.byDriver[key] = &process{initLock: deadline.NewMutex(), devices: map[int]*shared{}}
		runtime.AddCleanup(driver, forgetProcess, key)
	}
	return processes.byDriver[key]
}

func forgetProcess(key weak.Pointer[cuda.Driver]) {
	processes.mu.Lock()
	defer processes.mu.Unlock()
	delete(processes.byDriver, key)
}

func (p *process) device(ordinal int) *shared {
	processes.mu.Lock()
	defer processes.mu.Unlock()
	if p.devices[ordinal] == nil {
		p.devices[ordinal] = &shared{destroyLock: deadline.NewMutex(), stateLock: deadline.NewMutex()}
	}
	return p.devices[ordinal]
}
