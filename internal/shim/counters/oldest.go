package counters

import "time"

// MaxSilence is how long a wait counts as under way after its latest look. The shim is not told
// when some waits end, and none sleeps for more than a tenth of this.
const MaxSilence = time.Second

// OldestWait returns how long the oldest wait under way has lasted, or 0. now is the time on the
// process's CLOCK_MONOTONIC.
func (p *Page) OldestWait(now time.Duration) (oldest time.Duration) {
	for i := range p.Slots {
		slot := &p.Slots[i]
		if since := time.Duration(slot.InDriverSince.Load()); since > 0 && since < now {
			oldest = max(oldest, now-since)
		}
		// The start is read last, so that it cannot be that of an earlier wait than the look.
		lookedAt := min(time.Duration(slot.LookedAt.Load()), now)
		if since := time.Duration(slot.WaitingSince.Load()); since > 0 && since < lookedAt && now-lookedAt < MaxSilence {
			oldest = max(oldest, lookedAt-since)
		}
	}
	return oldest
}
