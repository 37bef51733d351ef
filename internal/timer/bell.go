package timer

import "sync"

// Bell is a Timer of kind Park that C code can also set off, from any thread and
// without Go's runtime. Set forgets an earlier ring, and a ring may come from an
// earlier owner.
type Bell interface {
	Timer
	// Ringer returns a C function of one pointer, and the argument that rings this bell.
	Ringer() (function, argument uintptr)
}

// bells are never freed, because a ring that was once arranged can come at any time.
var bells struct {
	sync.Mutex
	all, spare []Bell
}

// NewBell fails on platforms that have none. Closing a bell keeps it for reuse.
func NewBell() (Bell, error) {
	bells.Lock()
	defer bells.Unlock()
	if last := len(bells.spare) - 1; last >= 0 {
		bell := bells.spare[last]
		bells.spare = bells.spare[:last]
		return bell, nil
	}
	bell, err := newBell()
	if err != nil {
		return nil, err
	}
	bells.all = append(bells.all, reused{bell})
	return reused{bell}, nil
}

// SpareBells counts the bells that are kept for reuse.
func SpareBells() int {
	bells.Lock()
	defer bells.Unlock()
	return len(bells.spare)
}

type reused struct{ Bell }

func (r reused) Close() {
	bells.Lock()
	defer bells.Unlock()
	bells.spare = append(bells.spare, r)
}
