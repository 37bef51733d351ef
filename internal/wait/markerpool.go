package wait

import (
	"slices"

	"github.com/cudactx/cudactx/cuda"
)

// Markers are reused, since creating an event blocks beside a launch into a full queue.

// firstMarkers is how many are made in advance, at under 100 bytes each.
const firstMarkers = 16

// freeMarkerLocked takes the work's marker, if it has one, for other work to use.
func (e *Engine) freeMarkerLocked(w *Work) {
	if w.marker == 0 {
		return
	}
	e.freeMarkers.push(w.marker)
	w.marker = 0
	if len(e.freeMarkers) > maxFree && !e.trimming {
		e.trimming = true
		e.start(e.goroutines.trimMarkers)
	}
}

// trimMarkers destroys the free markers beyond maxFree. It has a goroutine to itself,
// since destroying an event can block.
func (e *Engine) trimMarkers() {
	defer e.driverUsers.Done()
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.freeMarkers) > maxFree {
		surplus := slices.Clone(e.freeMarkers[maxFree:])
		e.freeMarkers = e.freeMarkers[:maxFree]
		e.mu.Unlock()
		e.runCleanup(func() { e.destroyMarkers(surplus) })
		e.mu.Lock()
	}
	e.trimming = false
}

// destroyMarkers needs Engine.run.
func (e *Engine) destroyMarkers(markers []cuda.Event) {
	for _, marker := range markers {
		_ = e.Driver.EventDestroy(marker) // if this fails, it goes with the context
	}
}
