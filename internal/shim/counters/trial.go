package counters

import "time"

// Trial is what "cudactx bench --pid" asks of a process during one period. It has the values of
// enum trial in native/counters/page.h.
type Trial uint8

// The requests.
const (
	NoTrial Trial = iota // the process waits as it would anyway
	TrialSpin
	TrialQueriesSleep
)

const (
	// TrialBits is how many bits of a page's Trial hold the request.
	TrialBits = 8
	// TrialLife is how long a request holds. It runs out by itself, so that a process is never left with it.
	TrialLife = time.Second
	// MaxTrialLife is MAX_TRIAL_MS: the shim obeys no request that is for longer.
	MaxTrialLife = 1500 * time.Millisecond
)

// Lease is one trial's hold on a page, which keeps others off until it runs out. The zero value holds nothing yet.
type Lease struct{ word uint64 }

// Request makes a request and renews the lease. It returns false if another trial holds the page.
func (l *Lease) Request(p *Page, request Trial, now time.Time) bool {
	old, word := p.Trial.Load(), uint64(now.Add(TrialLife).UnixMilli())<<TrialBits|uint64(request)
	left := int64(old>>TrialBits) - now.UnixMilli()
	heldByAnother := old != l.word && left > 0 && left <= MaxTrialLife.Milliseconds()
	if heldByAnother || !p.Trial.CompareAndSwap(old, word) {
		return false
	}
	l.word = word
	return true
}

// Release takes the request back, unless another trial has the page by now.
func (l *Lease) Release(p *Page) { p.Trial.CompareAndSwap(l.word, 0) }

// Launches returns how many launches the process has made. Junk may make it fall.
func (p *Page) Launches() (all uint64) {
	for i := range p.Slots {
		all += p.Slots[i].Launches.Load()
	}
	return all
}

// Waited returns the time that the slot's thread has spent in waits that may sleep.
func (s *Slot) Waited() (all time.Duration) {
	for kind := range Kinds {
		all = add(add(all, time.Duration(s.Asleep[kind].Load())), time.Duration(s.Polling[kind].Load()))
	}
	return all
}
