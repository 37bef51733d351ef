package wait

import (
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/schedule"
)

// publishInterval is how often a long wait tells the shim of its time so far, so that it shows before it ends.
const publishInterval = 10 * time.Millisecond

// Calls is the driver's functions that the shim would take for a program's own launches, waits
// and loops of queries. A [cuda.Driver] has them, and so has a Shim, which goes round its wrappers.
type Calls interface {
	EventRecord(cuda.Event, cuda.Stream) error
	EventQuery(cuda.Event) (done bool, err error)
	EventSynchronize(cuda.Event) error
	StreamQuery(cuda.Stream) (done bool, err error)
	StreamSynchronize(cuda.Stream) error
}

// Shim is what waits use of the shim, where one has joined the driver. It sees every launch in the
// process, and has the counters that "cudactx ps" reads and the requests that "cudactx set" writes.
type Shim interface {
	Calls
	// FinishSoon makes and counts a whole wait in one call to C, if the stream's work is found finished
	// within pollTime. Otherwise it has changed nothing. unused is a stream that never has work.
	// It also returns the time that it took.
	FinishSoon(context cuda.Context, id cuda.ContextID, stream, unused cuda.Stream, pollTime time.Duration) (ShortWay, time.Duration)
	// TakeLaunches returns the launches on the target since it last did, and the style that other
	// processes ask for in the place of the given one.
	TakeLaunches(cuda.Context, Target, schedule.Style) (Launches, schedule.Style)
	// Count adds to the counters.
	Count(Target, Progress)
}

// Launches is what the shim has seen queued. The zero value says nothing.
type Launches struct {
	// Signature is the same for the same functions and sizes, in the same order.
	Signature uint64
	// Age is the time since the first. In a Work, it is the time from that to the mark.
	Age time.Duration
}

// Progress is a stretch of a wait.
type Progress struct {
	Asleep, Polling time.Duration
	// Waited is the whole wait's length so far.
	Waited time.Duration
	Ended  bool
}

// calls looks for the shim each time, since one can join at any moment.
func (e *Engine) calls() Calls {
	if shim := e.Shim(); shim != nil {
		return shim
	}
	return e.Driver
}

// askShim adds what the shim knows to work that is about to be marked, and needs the claim.
func (e *Engine) askShim(w *Work) {
	shim := e.Shim()
	if shim == nil || e.waitsInDriver(w) {
		return
	}
	var requested schedule.Style
	w.launches, requested = shim.TakeLaunches(e.Context, w.Target, w.Style)
	if w.launches.Age > 0 { // the marking may have been a while in coming
		w.launches.Age = max(w.launches.Age-(e.Clock.Now()-w.markedAt), 1)
	}
	if !w.OwnStyle {
		w.schedule.Style = requested
	}
}

// publishLocked tells the shim of an awaited piece of work's time since it last did.
func (e *Engine) publishLocked(w *Work, now time.Duration, ended bool) {
	shim := e.Shim()
	if shim == nil || e.waitsInDriver(w) {
		return
	}
	waited := w.awaitedBefore + now - w.awaitedSince
	stretch := waited - w.published.Waited
	polling := min(max(w.polling(waited)-w.published.Polling, 0), stretch)
	shim.Count(w.Target, Progress{Asleep: stretch - polling, Polling: polling, Waited: waited, Ended: ended})
	w.published = Progress{Waited: waited, Polling: w.published.Polling + polling}
}

// publishNowAndThen is for claimed work that a query has found unfinished.
func (e *Engine) publishNowAndThen(w *Work, now time.Duration) {
	if now < w.publishAt {
		return
	}
	w.publishAt = now + publishInterval
	e.mu.Lock()
	defer e.mu.Unlock()
	if w.isAwaited() && !w.ended.Load() {
		e.publishLocked(w, e.Clock.Now(), false)
	}
}
