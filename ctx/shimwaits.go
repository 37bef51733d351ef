package cudactx

import (
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/schedule"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/wait"
)

// shimWaits puts the shim's calls into the terms of package wait, which knows nothing of C.
type shimWaits struct{ *control.Waits }

// shimForWaits returns nil unless a shim has joined the driver, and has the calls for Go's waits.
func (d *device) shimForWaits() wait.Shim {
	if waits := control.In(d.driver).Waits(); waits != nil {
		return shimWaits{waits}
	}
	return nil
}

func sourceOf(target wait.Target) control.Source {
	switch stream, isStream, event := target.Handle(); {
	case isStream:
		return control.Source{Kind: control.OfStream, Handle: uintptr(stream)}
	case target == wait.Everything():
		return control.Source{Kind: control.OfContext}
	default:
		return control.Source{Kind: control.OfEvent, Handle: uintptr(event)}
	}
}

func (s shimWaits) TakeLaunches(context cuda.Context, target wait.Target, style schedule.Style) (wait.Launches, schedule.Style) {
	signature, age, requested := s.TakeWork(context, sourceOf(target))
	if requested != flags.Keep && !style.Polls() {
		style = styleOf(requested)
	}
	return wait.Launches{Signature: signature, Age: age}, style
}

func (s shimWaits) Count(target wait.Target, progress wait.Progress) {
	s.CountWait(sourceOf(target).Kind, progress.Asleep, progress.Polling, progress.Waited, progress.Ended)
}

func (s shimWaits) FinishSoon(context cuda.Context, id cuda.ContextID, stream, unused cuda.Stream, pollTime time.Duration) (wait.ShortWay, time.Duration) {
	switch short, took := s.Waits.FinishSoon(context, id, stream, unused, pollTime); short {
	case control.StillBusy:
		return wait.StillBusy, took
	case control.WasIdle:
		return wait.WasIdle, took
	case control.FinishedSoon:
		return wait.FinishedSoon, took
	default:
		return wait.NotTaken, took
	}
}
