package wait

import (
	"cmp"
	"slices"
	"time"
)

// abandoned is a target's work that nobody will wait for again. It keeps its marker, so that a
// hung kernel shows after every wait for it has timed out. Two pieces are enough: the oldest has
// the age to report, and if that finishes, the newest covers all that lay between them.
type abandoned struct{ oldest, newest *Work }

// abandonLocked is for work that has lost its last waiter, or its Pending, and has not ended.
func (e *Engine) abandonLocked(w *Work) {
	if !w.hasMarker {
		e.endLocked(w, errDropped)
		return
	}
	w.Owner, w.isAbandoned = nil, true // it outlasts its owner, as the GPU's work does
	kept := e.abandoned[w.Target]
	var surplus *Work
	switch {
	case kept.oldest == nil:
		kept.oldest = w
	case w.markedAt < kept.oldest.markedAt && kept.newest == nil:
		kept = abandoned{w, kept.oldest}
	case w.markedAt < kept.oldest.markedAt:
		surplus, kept.oldest = kept.oldest, w
	case kept.newest == nil || w.markedAt >= kept.newest.markedAt:
		surplus, kept.newest = kept.newest, w
	default:
		surplus = w
	}
	e.abandoned[w.Target] = kept
	if surplus != nil {
		e.endLocked(surplus, errDropped)
	}
}

// forgetAbandonedLocked is for abandoned work that ends.
func (e *Engine) forgetAbandonedLocked(w *Work) {
	switch kept := e.abandoned[w.Target]; {
	case w == kept.newest:
		e.abandoned[w.Target] = abandoned{oldest: kept.oldest}
	case w == kept.oldest && kept.newest != nil:
		e.abandoned[w.Target] = abandoned{oldest: kept.newest}
	case w == kept.oldest:
		delete(e.abandoned, w.Target)
	}
}

// OldestUnended returns how long ago the oldest work was marked that is not known to have
// finished, or 0. It makes no driver call.
func (e *Engine) OldestUnended() (age time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.Clock.Now()
	for _, w := range e.unended {
		age = max(age, now-w.markedAt, 1)
	}
	for _, w := range e.syncRound { // whose waiter may have left
		age = max(age, now-w.markedAt, 1)
	}
	return age
}

// QueryOldest queries the work from the oldest on, until it finds some that is still running.
// OldestUnended is then the age of that.
func (e *Engine) QueryOldest() {
	type listed struct {
		work     *Work
		markedAt time.Duration // which tells whether the Work has been reused since
	}
	e.mu.Lock()
	all := make([]listed, len(e.unended))
	for i, w := range e.unended {
		all[i] = listed{w, w.markedAt}
	}
	e.mu.Unlock()
	slices.SortFunc(all, func(a, b listed) int { return cmp.Compare(a.markedAt, b.markedAt) })

	for _, item := range all {
		e.mu.Lock()
		w := item.work
		running := w.markedAt == item.markedAt && !w.ended.Load() && (!w.markerDecides() || !e.queryAsideLocked(w))
		e.mu.Unlock()
		if running {
			return
		}
	}
}

// markerDecides reports whether the work may be taken as finished once its marker is reached. It needs Engine.mu.
func (w *Work) markerDecides() bool { return w.hasMarker && (!w.isWatched || w.isAbandoned) }
