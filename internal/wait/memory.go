package wait

import "github.com/cudactx/cudactx/internal/predict"

// mostRemembered bounds the memory, at about a kilobyte each. Nobody tells us
// when a stream is destroyed.
const mostRemembered = 1024

// record is what earlier waits on a target have shown.
type record struct {
	predict.History
	// fed means that others queue work behind the waiter's, so the stream may
	// never be seen idle.
	fed bool
}

type memory struct {
	byTarget map[Target]*record
	// firstWaits predicts for a target never seen before, as in a program that
	// makes a stream for each request.
	firstWaits record
}

func (m *memory) recall(target Target) (window predict.Window, fed bool) {
	if r := m.byTarget[target]; r != nil {
		return r.Expect(), r.fed
	}
	return m.firstWaits.Expect(), false
}

func (m *memory) remember(target Target, span predict.Span, fed bool) {
	r := m.byTarget[target]
	if r == nil {
		m.firstWaits.Observe(span)
		r = m.makeRoom()
		m.byTarget[target] = r
	}
	r.Observe(span)
	r.fed = fed
}

// makeRoom evicts at random, which needs no bookkeeping and at worst costs a
// busy stream a few waits of learning.
func (m *memory) makeRoom() *record {
	if m.byTarget == nil {
		m.byTarget = map[Target]*record{}
	}
	if len(m.byTarget) >= mostRemembered {
		for target, r := range m.byTarget {
			delete(m.byTarget, target)
			*r = record{}
			return r
		}
	}
	return new(record)
}
