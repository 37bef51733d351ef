package wait

import (
	"context"
	"runtime"
	"slices"
)

// chunkSize is how much work a waiter joins or leaves between two looks at its context.
// Each takes about a microsecond, so a long list would otherwise overrun a deadline.
const chunkSize = 256

// Goal is when a wait for several pieces of work is over. A failure always ends it.
type Goal bool

// The goals.
const (
	AnyEnded Goal = true
	AllEnded Goal = false
)

// AwaitSeveral has the pollers query the work until the goal is reached or ctx ends, and
// reports whether it was reached. The work may belong to several engines, and may be
// listed twice. AwaitSeveral takes over the slice.
func AwaitSeveral(ctx context.Context, list []Pending, goal Goal) bool {
	unended := list[:0]
	for _, p := range list {
		switch {
		case !p.Ended():
			unended = append(unended, p)
		case goal == AnyEnded || p.Err() != nil:
			return true
		}
	}
	switch len(unended) {
	case 0:
		return true
	case 1: // which can sleep directly
		unended[0].Await(ctx)
		return unended[0].Ended()
	}

	wt := newWaiter()
	joined, expected := joinAll(ctx, unended, wt)
	if goal == AnyEnded {
		expected = 1
	}
	reached := func() bool { return wt.ended.Load() >= expected || wt.failed.Load() }
	for !reached() && ctx.Err() == nil {
		wt.park(ctx)
	}
	var gaveUp error
	if !reached() {
		gaveUp = ctx.Err()
	}
	leaveAll(ctx, joined, wt, gaveUp)
	return gaveUp == nil
}

// joinAll adds the waiter to the work, until ctx ends. It returns the work that the waiter
// must leave again, in the list's memory, and what wt.ended will be once all the list has ended.
func joinAll(ctx context.Context, list []Pending, wt *waiter) (joined []Pending, expected int64) {
	joined, expected = list[:0], int64(len(list))
	for chunk := range slices.Chunk(list, chunkSize) {
		if ctx.Err() != nil {
			break
		}
		for _, p := range chunk {
			e, w := p.engine, p.work
			e.mu.Lock()
			_, listedTwice := w.waiters[wt]
			switch {
			case listedTwice:
				expected--
			case w.ended.Load():
				wt.workEnded(w.err)
			default:
				e.addWaiterLocked(w, wt)
				e.querySoonLocked(w)
				e.ensureQueriedLocked(w)
				joined = append(joined, p)
			}
			e.mu.Unlock()
		}
	}
	return joined, expected
}

// leaveAll takes the waiter off the work. Once ctx has ended it does only one chunk more, and
// leaves the rest to a goroutine.
func leaveAll(ctx context.Context, joined []Pending, wt *waiter, gaveUp error) {
	for len(joined) > 0 {
		joined = leaveChunk(joined, wt, gaveUp)
		if len(joined) > 0 && ctx.Err() != nil {
			go leaveRest(joined, wt, gaveUp)
			return
		}
	}
}

// leaveRest yields between chunks, since the caller whose time was up may need this processor.
func leaveRest(joined []Pending, wt *waiter, gaveUp error) {
	for len(joined) > 0 {
		runtime.Gosched()
		joined = leaveChunk(joined, wt, gaveUp)
	}
}

func leaveChunk(joined []Pending, wt *waiter, gaveUp error) (rest []Pending) {
	count := min(len(joined), chunkSize)
	for _, p := range joined[:count] {
		p.leave(wt, gaveUp)
	}
	return joined[count:]
}
