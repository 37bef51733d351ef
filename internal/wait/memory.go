package wait

import "github.com/cudactx/cudactx/internal/predict"

// mostRemembered bounds the memory, at about a kilobyte each. Nobody tells us
// when a stream is destroyed.
const mostRemembered = 1024

type memory struct {
	byTarget map[Target]*predict.History
	// firstWaits predicts for a target never seen before, as in a program that
	// makes a stream for each request.
	firstWaits predict.History
}

func (m *memory) recall(target Target) predict.Window {
	if r := m.byTarget[target]; r != nil {
		return r.Expect()
	}
	return m.firstWaits.Expect()
}

func (m *memory) remember(target Target, span predict.Span) {
	r := m.byTarget[target]
	if r == nil {
		m.firstWaits.Observe(span)
		r = m.makeRoom()
		m.byTarget[target] = r
	}
	r.Observe(span)
}

// makeRoom evicts at random, which needs no bookkeeping and at worst costs a
// busy stream a few waits of learning.
func (m *memory) makeRoom() *predict.History {
	if m.byTarget == nil {
		m.byTarget = map[Target]*predict.History{}
	}
	if len(m.byTarget) >= mostRemembered {
		for target, r := range m.byTarget {
			delete(m.byTarget, target)
			*r = predict.History{}
			return r
		}
	}
	return new(predict.History)
}
