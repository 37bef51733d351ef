package primary

import (
	"slices"

	"github.com/cudactx/cudactx/flags"
)

// changeState is how far a Change has come. These are all the transitions:
//
//	proposed  → applied    apply
//	proposed  → closed     commit or withdraw: it never touched the flags
//	applied   → committed  commit
//	applied   → withdrawn  withdraw
//	withdrawn → closed     undo
//	committed → closed     a later change is committed, or it has no mode to keep in force
type changeState uint8

const (
	proposed  changeState = iota // the flags know nothing of it
	applied                      // the flags may depend on it, and it may yet be withdrawn
	withdrawn                    // it has failed, and the flags have yet to be put back
	committed                    // it has succeeded, and cannot be undone
	closed                       // it no longer matters, and is out of the list
)

// isOpen is true until Commit or Rollback.
func (s changeState) isOpen() bool { return s == proposed || s == applied }

// changeList decides a GPU's mode while the managers' changes overlap, and end in any order.
// It has one rule: the flags get the mode of the last change in the list that is applied or
// committed. It makes no driver call, and shared.mu guards it.
type changeList struct {
	// changes are in the order in which they were proposed, except as addRepeat says.
	// At most one is committed. Those before it have no effect.
	changes []*Change
	// fallback is what the flags go back to if all the changes after the committed one are
	// undone. It is the committed one's mode, unless other code had changed that.
	fallback flags.Mode
}

// add appends a new change.
func (l *changeList) add(c *Change) { l.changes = append(l.changes, c) }

// addRepeat appends a change that repeats its manager's wanted mode, to overrule other
// managers and other code. It must not overrule its own manager's newer open changes, so
// it moves those behind it, and returns them.
func (l *changeList) addRepeat(repeat *Change) (newer []*Change) {
	var others []*Change
	for _, c := range l.changes {
		if c.device == repeat.device && c.order > repeat.order && c.state.isOpen() {
			newer = append(newer, c)
		} else {
			others = append(others, c)
		}
	}
	l.changes = slices.Concat(others, []*Change{repeat}, newer)
	return newer
}

// apply comes just before the write for an open change. found is the mode that the flags have.
func (l *changeList) apply(c *Change, found flags.Mode) {
	touchedFlags := func(c *Change) bool { return c.state == applied || c.state == withdrawn }
	if !slices.ContainsFunc(l.afterCommitted(), touchedFlags) {
		l.fallback = found
	}
	c.state = applied
}

// modeFor returns the mode to write for an applied change: its own, or that of a later one
// that overrules it. It is Keep if none of them has a mode.
func (l *changeList) modeFor(c *Change) flags.Mode {
	return lastMode(l.changes[slices.Index(l.changes, c):])
}

// commit ends a change that has succeeded. It does nothing to one that is not open.
func (l *changeList) commit(c *Change) {
	if !c.state.isOpen() {
		return
	}
	if c.state == proposed || !c.hasMode() || !slices.Contains(l.afterCommitted(), c) {
		l.close(c)
		return
	}
	if at := l.committedIndex(); at >= 0 {
		l.close(l.changes[at])
	}
	c.state, l.fallback = committed, c.wanted.Mode
}

// withdraw ends a change that has failed. It returns true, once, if undo must follow.
func (l *changeList) withdraw(c *Change) (mustUndo bool) {
	switch c.state {
	case proposed:
		l.close(c)
	case applied:
		c.state = withdrawn
		return true
	case withdrawn, committed, closed:
	}
	return false
}

// undoing is what to write after a change has been withdrawn.
type undoing struct {
	needed    bool       // false if a later change has been committed
	mode      flags.Mode // what the managers have chosen, or Keep
	flagsMode flags.Mode // what the flags get; it differs from mode if other code had changed them
}

// undo closes a withdrawn change, just before the write that it returns.
func (l *changeList) undo(c *Change) undoing {
	needed := slices.Contains(l.afterCommitted(), c)
	l.close(c)
	if mode := lastMode(l.afterCommitted()); mode != flags.Keep {
		return undoing{needed, mode, mode}
	}
	return undoing{needed, l.committedMode(), l.fallback}
}

// repeats reports whether an open change's mode is the committed one, and no earlier open
// change could put another in its place.
func (l *changeList) repeats(c *Change) bool {
	earlier := l.changes[:slices.Index(l.changes, c)]
	return l.committedMode() == c.wanted.Mode && !slices.ContainsFunc(earlier, func(other *Change) bool {
		return other.state.isOpen() && other.hasMode() && other.wanted.Mode != c.wanted.Mode
	})
}

func (l *changeList) close(c *Change) {
	l.changes = slices.DeleteFunc(l.changes, func(other *Change) bool { return other == c })
	c.state = closed
}

// committedIndex is -1 if no change is committed.
func (l *changeList) committedIndex() int {
	return slices.IndexFunc(l.changes, func(c *Change) bool { return c.state == committed })
}

// afterCommitted returns the changes that can still affect the flags.
func (l *changeList) afterCommitted() []*Change { return l.changes[l.committedIndex()+1:] }

// committedMode is Keep if no change is committed.
func (l *changeList) committedMode() flags.Mode {
	if at := l.committedIndex(); at >= 0 {
		return l.changes[at].wanted.Mode
	}
	return flags.Keep
}

// lastMode is the list's rule. It returns Keep if no applied or committed change has a mode.
func lastMode(changes []*Change) flags.Mode {
	for _, c := range slices.Backward(changes) {
		if c.hasMode() && (c.state == applied || c.state == committed) {
			return c.wanted.Mode
		}
	}
	return flags.Keep
}
