package cudactx

import (
	"time"

	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/wait"
)

// Stats counts one manager's waits on one device, as a plain value.
//
// Where the shim is loaded, Waits, Asleep and Polling also count the waits that any code in
// the process makes in the driver on that device, while they are still under way. Before
// CUDA 12.5, [Context.Synchronize] makes such a wait, and so counts twice.
type Stats struct {
	// Waits is the number of waits that have ended, in any way. Waits that overlap on
	// one [Pending] count once. A Pending's wait counts for nothing if its context had
	// ended already, or the Pending was known to have.
	Waits uint64
	// Asleep and Polling divide up the time that those waits took.
	Asleep, Polling time.Duration
	// EarlyPredictions counts work that ended after it was expected to.
	EarlyPredictions uint64
	// LatePredictions counts work that ended before it was expected to.
	LatePredictions uint64
	// InFlight is the number of waits under way now. They count in no other field until they end.
	InFlight uint64
	// Canceled is how many of Waits were ended by their context, by its deadline too.
	Canceled uint64
	// Failed is how many of Waits ended with any other error, such as a fault or [ErrReleased].
	Failed uint64
}

// Stats returns the device's totals since [Open]. It makes no driver call, and
// works after Release.
func (c *Context) Stats() Stats {
	d := c.device
	stats, inDriver := Stats(d.counters.Stats()), d.waitsInDriver()
	stats.Waits += inDriver.Waits - d.inDriverAtOpen.Waits
	stats.Asleep += inDriver.Asleep - d.inDriverAtOpen.Asleep
	stats.Polling += inDriver.Polling - d.inDriverAtOpen.Polling
	return stats
}

// waitsInDriver returns the totals of those that the shim has seen.
func (d *device) waitsInDriver() control.Totals {
	return control.In(d.driver).Waits().Totals(d.Ordinal())
}

// WaitReport describes a wait that has ended, as a plain value.
type WaitReport struct {
	// Ordinal is the device's number.
	Ordinal int
	// Key is the work's [WorkKey], if HasKey is true.
	Key    uint64
	HasKey bool
	// Duration is how long the wait took. For a [Pending] it is the time that someone
	// has waited for it since its last report, not the time since the mark.
	Duration time.Duration
	// Err is the wait's result: nil, its context's error, or the failure.
	Err error
}

// WithWaitObserver hands observe each of this package's waits that [Stats].Waits counts, for histograms and
// traces. That allocates nothing for a wait that succeeds or is cancelled.
//
// observe runs on the goroutine that waited, just before the wait returns. It runs on another
// for work that was waited for only through [Pending.Done], and for the rest of a long list
// when the context of [WaitAny] or [WaitAll] has ended. So it must be safe for concurrent use.
// No lock is held meanwhile, and it holds up no other wait.
func WithWaitObserver(observe func(WaitReport)) Option {
	return setting(func(c *config) { c.observe = observe })
}

// reportTo adapts an observer to the engine. Without one it returns nil.
func (d *device) reportTo(observe func(WaitReport)) func(wait.Report) {
	if observe == nil {
		return nil
	}
	return func(r wait.Report) {
		observe(WaitReport{Ordinal: d.Ordinal(), Key: r.Hint.Key, HasKey: r.Hint.HasKey, Duration: r.Duration, Err: d.waitError(r.Err)})
	}
}
