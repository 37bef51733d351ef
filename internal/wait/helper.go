package wait

import "sync"

// helper is a goroutine that runs only while it has waiters to serve. Its owner's
// mutex guards it.
type helper struct {
	group   *sync.WaitGroup
	run     func() // bound once, so that starting it does not allocate
	running bool   // serve clears it when nobody is left
}

func newHelper(group *sync.WaitGroup, serve func()) helper {
	return helper{group: group, run: func() {
		defer group.Done()
		serve()
	}}
}

// start does nothing if the goroutine is running.
func (h *helper) start() {
	if !h.running {
		h.running = true
		h.group.Add(1)
		go h.run()
	}
}
