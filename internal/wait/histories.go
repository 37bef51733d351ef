package wait

import (
	"sync"

	"github.com/cudactx/cudactx/internal/schedule"
)

// maxHistories bounds the memory, at 1.5 KiB each. Nobody tells us when a stream
// is destroyed or a key goes out of use.
const maxHistories = 1024

// Hint is what the caller knows about the work's length.
type Hint struct {
	Key             uint64
	Size            schedule.Size // valid, if HasSize
	HasKey, HasSize bool
}

// kindOfWork names a history: that of a key if there is one, or else of a target.
type kindOfWork struct {
	target Target
	hint   Hint // without its size
}

func kindOf(target Target, hint Hint) kindOfWork {
	hint.Size = 0
	if hint.HasKey {
		target = Target{}
	}
	return kindOfWork{target, hint}
}

// histories is the past waits on one context. It is safe for concurrent use.
type histories struct {
	mu     sync.Mutex
	byKind map[kindOfWork]*schedule.History
	// These have the first wait of every kind, without and with a size. They predict for a kind
	// that has no history yet, as in a program that makes a stream for each request.
	firstPlain, firstSized schedule.History
}

func (h *histories) firstWaits(hint Hint) *schedule.History {
	if hint.HasSize {
		return &h.firstSized
	}
	return &h.firstPlain
}

// expect predicts when work will end, counted from its marking.
func (h *histories) expect(target Target, hint Hint) schedule.Window {
	h.mu.Lock()
	defer h.mu.Unlock()
	history := h.byKind[kindOf(target, hint)]
	if history == nil {
		history = h.firstWaits(hint)
	}
	if hint.HasSize {
		return history.ExpectSize(hint.Size)
	}
	return history.Expect()
}

// observe adds finished work to the history of its kind.
func (h *histories) observe(target Target, hint Hint, span schedule.Span) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kind := kindOf(target, hint)
	history := h.byKind[kind]
	if history == nil {
		h.firstWaits(hint).Observe(span, hint.Size)
		history = h.newHistoryLocked()
		h.byKind[kind] = history
	}
	history.Observe(span, hint.Size)
}

// newHistoryLocked evicts at random, which needs no bookkeeping and at worst
// costs a busy stream a few waits of learning.
func (h *histories) newHistoryLocked() *schedule.History {
	if h.byKind == nil {
		h.byKind = map[kindOfWork]*schedule.History{}
	}
	if len(h.byKind) >= maxHistories {
		for kind, history := range h.byKind {
			delete(h.byKind, kind)
			*history = schedule.History{}
			return history
		}
	}
	return new(schedule.History)
}
