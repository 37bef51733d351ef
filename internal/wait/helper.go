package wait

import (
	"slices"
	"sync/atomic"

	"github.com/cudactx/cudactx/cuda"
)

// helperCount is small because a stream takes half a MiB of GPU memory, and
// because about every 43rd one that a process creates stalls the whole context
// until its running work ends. For the same reason, all are made in advance.
const helperCount = 8

// helperStreams copy the present recording of a caller's event into a marker: a
// helper waits for the event, and the marker is recorded behind that.
//
// A stream cannot forget what it waits for, so a busy helper makes its marker wait
// for the earlier recordings too, and the event must be watched (watch.go). Replacing a
// busy helper instead would get slower with each one that the driver has yet to free.
// The methods need Engine.run.
type helperStreams struct {
	driver *cuda.Driver
	lock   chan struct{}       // a mutex that testing/synctest can wait on; it guards byUse
	byUse  [helperCount]helper // the last one used comes first
}

type helper struct {
	stream  cuda.Stream
	event   cuda.Event // the first that it has waited for since it was idle, or 0 if it is known to be idle
	backlog backlog    // as of its latest use
}

// backlog is what a helper was waiting for when it was given an event.
type backlog uint8

const (
	nothing   backlog = iota
	sameEvent         // an earlier recording of it, or the same
	otherEvents
)

// create makes the streams that are missing.
func (h *helperStreams) create() error {
	for i := range h.byUse {
		if h.byUse[i].stream != 0 {
			continue
		}
		stream, err := h.driver.StreamCreate(cuda.StreamNonBlocking)
		if err != nil {
			return err
		}
		h.byUse[i].stream = stream
	}
	return nil
}

// copyRecording makes the marker stand for the event's present recording, and returns what else
// it stands for. Once eventGone is set it does not touch the event, which its owner may then destroy.
func (h *helperStreams) copyRecording(calls Calls, marker, event cuda.Event, eventGone *atomic.Bool) (behind backlog, err error) {
	h.lock <- struct{}{}
	defer func() { <-h.lock }()
	if err := h.create(); err != nil {
		return nothing, err
	}
	chosen, behind, err := h.choose(calls, event)
	if err != nil {
		return nothing, err
	}
	if eventGone.Load() {
		return nothing, ErrStopped
	}
	if err := h.driver.StreamWaitEvent(chosen.stream, event); err != nil {
		return nothing, blameCapture(err)
	}
	// If the event has been captured since it was checked, the helper has now joined that
	// capture. Asking the helper shows this without harm, but it is then of no more use.
	if err := refuseCapture(h.driver, chosen.stream); err != nil {
		_ = h.driver.StreamDestroy(chosen.stream) // if this fails, it goes with the context
		*chosen = helper{}                        // the next call replaces it
		return nothing, err
	}
	return behind, calls.EventRecord(marker, chosen.stream)
}

// choose picks a helper for the event, and moves it to the front.
//
// An idle one is best. That holds also for an event that has a helper already, since it may have
// been recorded again, behind work that ends sooner. But many waits for one event must not take
// them all, so with half or fewer idle, the event shares its own. With none idle, the one
// used last is the likeliest to finish at about the same time as the new work.
func (h *helperStreams) choose(calls Calls, event cuda.Event) (*helper, backlog, error) {
	idle, choice := 0, 0
	for i := len(h.byUse) - 1; i >= 0; i-- {
		candidate := &h.byUse[i]
		if candidate.event != 0 {
			done, err := calls.StreamQuery(candidate.stream)
			if err != nil {
				return nil, nothing, err
			}
			if done {
				candidate.event = 0
			}
		}
		if candidate.event == 0 {
			idle, choice = idle+1, i
		}
	}
	own := slices.IndexFunc(h.byUse[:], func(candidate helper) bool { return candidate.event == event })
	if own >= 0 && idle <= helperCount/2 {
		choice = own
	}
	chosen := h.byUse[choice]
	switch {
	case chosen.event == 0:
		chosen = helper{stream: chosen.stream, event: event}
	case chosen.event == event && chosen.backlog != otherEvents:
		chosen.backlog = sameEvent
	default:
		chosen.backlog = otherEvents
	}
	copy(h.byUse[1:], h.byUse[:choice])
	h.byUse[0] = chosen
	return &h.byUse[0], chosen.backlog, nil
}

func (h *helperStreams) destroy() {
	for _, helper := range h.byUse {
		if helper.stream != 0 {
			_ = h.driver.StreamDestroy(helper.stream) // if this fails, it goes with the context
		}
	}
}
