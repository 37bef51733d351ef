package wait

import (
	"sync"
	"time"

	"github.com/cudactx/cudactx/internal/schedule"
)

// maxHistories bounds the memory, at 3 KiB each. Nobody tells us when a stream
// is destroyed or a key goes out of use.
const maxHistories = 1024

// Hint is what the caller knows about the work's length.
type Hint struct {
	Key             uint64
	Size            schedule.Size // valid, if HasSize
	HasKey, HasSize bool
}

// kindOfWork names a history.
type kindOfWork struct {
	target    Target
	anyTarget bool
	hint      Hint // without its size
	signature uint64
}

// kindsOf lists the kinds that work belongs to, the narrowest first. Each later one learns from
// the first wait of every kind before it, and predicts for those that have no history yet, as in a
// program that makes a stream for each request. memory is where the result goes.
func kindsOf(w *Work, memory *[4]kindOfWork) []kindOfWork {
	hint, signature := w.Hint, w.launches.Signature
	hint.Size = 0
	all := kindOfWork{anyTarget: true, hint: Hint{HasSize: hint.HasSize}}
	switch {
	case hint.HasKey:
		return append(memory[:0], kindOfWork{anyTarget: true, hint: hint}, all)
	case hint.HasSize || signature == 0:
		return append(memory[:0], kindOfWork{target: w.Target, hint: hint}, all)
	default:
		return append(memory[:0], kindOfWork{target: w.Target, signature: signature},
			kindOfWork{anyTarget: true, signature: signature}, kindOfWork{target: w.Target}, all)
	}
}

// history is the past waits for one kind of work. Work that keeps the GPU busy ends a steady time
// after its first launch. When the host is the slower side, it ends a steady time after the mark.
type history struct{ sinceMark, sinceLaunch schedule.History }

// minAge is the least time from first launch to mark at which the second prediction is worth making.
const minAge = 20 * time.Microsecond

// targetPast is what the latest waits for a target have shown, whatever their work was.
type targetPast struct {
	pace schedule.Pace // on the engine's clock
	// finishedUpTo is the latest mark whose work is known to have finished.
	finishedUpTo time.Duration
}

// histories is the past waits on one context. It is safe for concurrent use.
type histories struct {
	mu       sync.Mutex
	byKind   boundedMap[kindOfWork, history]
	byTarget boundedMap[Target, targetPast]
}

// ofTarget returns a past that is long ago, if the target has none.
func (h *histories) ofTarget(target Target, now time.Duration) targetPast {
	h.mu.Lock()
	defer h.mu.Unlock()
	if past := h.byTarget[target]; past != nil {
		return *past
	}
	return targetPast{pace: schedule.UnknownPace.Later(-now), finishedUpTo: now - time.Hour}
}

// expect predicts when work will end, counted from its marking.
func (h *histories) expect(w *Work) schedule.Window {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, kind := range kindsOf(w, new([4]kindOfWork)) {
		if past := h.byKind[kind]; past != nil {
			return past.expect(w.Hint, w.launches.Age)
		}
	}
	return schedule.Window{}
}

func (h *history) expect(hint Hint, age time.Duration) schedule.Window {
	if hint.HasSize {
		return h.sinceMark.ExpectSize(hint.Size)
	}
	window := h.sinceMark.Expect()
	if age < minAge {
		return window
	}
	// The narrower window is the better guess, unless it has passed already.
	if other := h.sinceLaunch.Expect(); other.To > age && other.To-other.From < window.To-window.From {
		return schedule.Window{From: max(other.From-age, 0), To: other.To - age}
	}
	return window
}

// observe learns from claimed work that has been found finished. It learns no length from a style
// that polls: a trial's periods of sleep would gain from what was seen so sharply, and seem cheaper than they are.
func (h *histories) observe(w *Work) {
	span, age := w.outcome.span, w.launches.Age
	h.mu.Lock()
	defer h.mu.Unlock()
	past, _ := h.byTarget.get(w.Target)
	past.finishedUpTo = max(past.finishedUpTo, w.markedAt)
	past.pace = w.schedule.PaceAfter(span.Done).Later(-w.markedAt)
	if w.schedule.Style.Polls() {
		return
	}
	for _, kind := range kindsOf(w, new([4]kindOfWork)) {
		past, isNew := h.byKind.get(kind)
		past.sinceMark.Observe(span, w.Hint.Size)
		if age >= minAge {
			past.sinceLaunch.Observe(schedule.Span{Busy: span.Busy + age, Done: span.Done + age}, 0)
		}
		if !isNew {
			break
		}
	}
}

// boundedMap holds at most maxHistories values. It evicts at random, which needs no
// bookkeeping and at worst costs a busy stream a few waits of learning.
type boundedMap[K comparable, V any] map[K]*V

// get returns the key's value, and adds a zero one if it has none.
func (m *boundedMap[K, V]) get(key K) (value *V, isNew bool) {
	if value = (*m)[key]; value != nil {
		return value, false
	}
	if *m == nil {
		*m = boundedMap[K, V]{}
	}
	if len(*m) < maxHistories {
		value = new(V)
	} else {
		for evicted, reused := range *m {
			delete(*m, evicted)
			value = reused
			*value = *new(V)
			break
		}
	}
	(*m)[key] = value
	return value, true
}
