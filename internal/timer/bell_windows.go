package timer

import (
	"time"

	"golang.org/x/sys/windows"
)

var setEvent = kernel32.NewProc("SetEvent")

// eventBell waits for a timer and an event at once.
type eventBell struct {
	waitable
	event windows.Handle
}

func newBell() (Bell, error) {
	t, err := newWaitable()
	if err != nil {
		return nil, err
	}
	event, err := windows.CreateEvent(nil, 0, 0, nil)
	if err != nil {
		t.Close()
		return nil, err
	}
	return eventBell{t, event}, nil
}

func (b eventBell) Set(after time.Duration) {
	_ = windows.ResetEvent(b.event)
	b.waitable.Set(after)
}

func (b eventBell) Wait() {
	either := [...]windows.Handle{windows.Handle(b.waitable), b.event}
	_, _ = windows.WaitForMultipleObjects(either[:], false, windows.INFINITE)
}

func (b eventBell) Ringer() (function, argument uintptr) { return setEvent.Addr(), uintptr(b.event) }
