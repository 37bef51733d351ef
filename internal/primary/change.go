package primary

import (
	"context"
	"time"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// driftTimeout is how long Needed waits for a device that it expects to leave as it is.
const driftTimeout = 250 * time.Millisecond

// Order ranks a manager's changes. The highest decides, whichever is committed last.
type Order uint64

// Change is a new wanted mode for one device. Commit or Rollback must end it.
// changeList decides what overlapping changes do to the flags.
type Change struct {
	device *Device
	wanted Wanted
	order  Order

	// shared.mu guards these.
	state     changeState
	addedBits flags.Bits // the manager's extra bits that Apply found missing, for a rollback to clear
}

func (c *Change) hasMode() bool { return c.wanted.Mode != flags.Keep }

// Propose opens a change, and makes no driver call. A manager's changes must be
// proposed in their order.
func (d *Device) Propose(wanted Wanted, order Order) *Change {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	c := &Change{device: d, wanted: wanted, order: order}
	d.shared.changes.add(c)
	return c
}

// ProposeAgain opens a change to the mode that is wanted already.
func (d *Device) ProposeAgain() *Change {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	c := &Change{device: d, wanted: d.Wanted(), order: d.wantedOrder}
	d.shared.changes.addRepeat(c)
	return c
}

// Needed is false if an open change would leave the device's flags as they are. It can then
// be committed without Apply, so that a hung or lost device does not fail it.
func (c *Change) Needed(ctx context.Context) bool {
	if !c.hasMode() {
		return false
	}
	d, repeats := c.device, c.repeats()
	if !repeats && !d.leftAlone.Load() {
		return true
	}
	// Other code may have changed the flags, or released its context, since we last looked.
	ctx, cancel := context.WithTimeout(ctx, driftTimeout)
	defer cancel()
	status, err := d.read(ctx)
	switch {
	case d.leftAlone.Load():
		return false
	case !repeats || status.Drifted:
		return true
	default: // a device that answers gets its missing bits, and a chance to clear its last error
		return err == nil && (status.lacksBits || d.hasFailed())
	}
}

// repeats reports whether the change's mode is both wanted and in force already.
func (c *Change) repeats() bool {
	s := c.device.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.device.Wanted().Mode == c.wanted.Mode && s.changes.repeats(c)
}

// ApplyIfAsked is Apply, unless the manager asks for neither a mode nor bits on the device.
func (c *Change) ApplyIfAsked(ctx context.Context) error {
	if c.device.Wanted().Mode == flags.Keep && c.device.config.ExtraBits == 0 {
		return nil
	}
	return c.Apply(ctx)
}

// Apply puts the change in force, unless a later one already is. If it fails, it has
// rolled itself back, or will when the driver answers.
func (c *Change) Apply(ctx context.Context) error {
	d := c.device
	err := deadline.Do(ctx, func() error { return d.withStateLock(ctx, c.applyLocked) })
	if err != nil {
		mustUndo := c.withdraw()
		if mustUndo {
			go func() { _ = c.undo() }() // the caller has its error, and a hung driver must not keep it
		}
	}
	err = d.explainTimeout(ctx, err)
	d.record(err)
	return err
}

func (c *Change) applyLocked() error {
	d, s := c.device, c.device.shared
	state, err := d.inspectLocked()
	if err != nil || d.leavesAloneLocked(state) {
		return err
	}
	s.mu.Lock()
	if !c.state.isOpen() { // Apply gave up while the driver was slow to answer
		s.mu.Unlock()
		return nil
	}
	s.changes.apply(c, state.inForce.Mode())
	c.addedBits = d.config.ExtraBits &^ state.inForce
	mode := s.changes.modeFor(c)
	s.mu.Unlock()

	err = d.enforceLocked(state, mode)
	if err != nil {
		mustUndo := c.withdraw()
		if mustUndo {
			_ = c.undoLocked() // a device that has just failed may well fail again
		}
	}
	return err
}

// enforceWantedLocked puts the wanted mode in force and commits it, as a retain must. It is a
// whole change, from ProposeAgain to Commit, under one hold of the state lock.
func (d *Device) enforceWantedLocked(state contextState) error {
	if d.leavesAloneLocked(state) {
		return nil
	}
	s, found := d.shared, state.inForce.Mode()
	s.mu.Lock()
	repeat := &Change{device: d, wanted: d.Wanted(), order: d.wantedOrder}
	newer := s.changes.addRepeat(repeat)
	s.changes.apply(repeat, found)
	for _, c := range newer { // one that Needed has passed over may be needed on this new context
		s.changes.apply(c, found)
	}
	mode := s.changes.modeFor(repeat)
	s.mu.Unlock()

	err := d.enforceLocked(state, mode)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.changes.close(repeat) // the flags still depend on the changes before it
	} else {
		s.changes.commit(repeat)
	}
	return err
}

// Commit makes the change the wanted mode, and makes no driver call. After a failed
// Apply, the device gets that mode at its next retain.
func (c *Change) Commit() {
	d := c.device
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	d.shared.changes.commit(c)
	if c.order > d.wantedOrder {
		d.wanted.Store(&c.wanted)
		d.wantedOrder = c.order
	}
}

// Rollback takes the change back, unless a later one has replaced it. If the change
// was applied, it waits for the driver without limit.
func (c *Change) Rollback() error {
	mustUndo := c.withdraw()
	if !mustUndo {
		return nil
	}
	return c.undo()
}

func (c *Change) withdraw() (mustUndo bool) {
	s := c.device.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes.withdraw(c)
}

func (c *Change) undo() error { return c.device.withStateLock(context.Background(), c.undoLocked) }

// undoLocked takes a withdrawn change's mode and bits out of the flags.
func (c *Change) undoLocked() error {
	d := c.device
	d.shared.mu.Lock()
	back, added := d.shared.changes.undo(c), c.addedBits
	d.shared.mu.Unlock()
	if !back.needed || (!c.hasMode() && added == 0) {
		return nil
	}
	state, err := d.inspectLocked()
	if err != nil {
		return err
	}
	d.config.Log.Info("cudactx: mode rolled back", "mode", back.flagsMode)
	return d.setModeLocked(state, back.mode, (state.inForce &^ added).WithMode(back.flagsMode))
}
