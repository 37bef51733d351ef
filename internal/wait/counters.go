package wait

import (
	"sync"
	"time"
)

// Stats has the fields of cudactx.Stats, which documents them.
type Stats struct {
	Waits            uint64
	Asleep           time.Duration
	Polling          time.Duration
	EarlyPredictions uint64
	LatePredictions  uint64
}

// Counters adds up a device's waits, across engines. It is safe for concurrent use.
type Counters struct {
	mu    sync.Mutex
	total Stats
}

// Stats returns the totals so far.
func (c *Counters) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *Counters) add(s Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total.Waits += s.Waits
	c.total.Asleep += s.Asleep
	c.total.Polling += s.Polling
	c.total.EarlyPredictions += s.EarlyPredictions
	c.total.LatePredictions += s.LatePredictions
}
