package cudactx_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestWaitsSpareGraphCaptures(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Adaptive)
		queue, event := r.queue(), r.event()
		captured := inside(r, func() (cuda.Stream, error) { return driver.StreamCreate(0) })
		end := Capture(t, driver, r.Handle(), captured)
		for _, waiters := range []int{1, 12} {
			r.launch(queue, 40*time.Millisecond)
			r.record(event, queue)
			var group sync.WaitGroup
			for range waiters {
				group.Go(func() { Equal(t, "stream wait", r.WaitStream(t.Context(), queue.Stream), nil) })
				group.Go(func() { Equal(t, "event wait", r.WaitEvent(t.Context(), event), nil) })
			}
			group.Wait()
		}
		WantError(t, r.WaitStream(t.Context(), captured), cudactx.ErrCapturing)
		WantError(t, r.WaitStream(t.Context(), 0), cudactx.ErrCapturing)
		WantError(t, r.Synchronize(t.Context()), cudactx.ErrCapturing)

		other := open(t, driver, cudactx.WithMode(flags.Block))
		Check(t, status(t, other).Err)
		Must(other.Retain(t.Context(), 0))(t)
		Check(t, other.Close())
		Check(t, end())
	})
}

func TestCaptureThatBeginsDuringAWait(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Spin)
		queue, event := r.queue(), r.event()
		for _, waiters := range []int{1, 6} {
			r.launch(queue, running)
			r.record(event, queue)
			finished := r.underWay(waiters, r.ofStream(queue), r.ofEvent(event))
			end := Capture(t, driver, r.Handle(), queue.Stream)
			r.record(event, queue)
			finished()
			Check(t, end())
		}
	})
}

func TestCapturedEventIsRefused(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Adaptive)
		captured, other, event, ordinary := r.queue(), r.queue(), r.event(), r.event()
		end := Capture(t, driver, r.Handle(), captured.Stream)
		r.launch(captured, time.Millisecond)
		r.record(event, captured)
		for range 2 {
			WantError(t, r.WaitEvent(t.Context(), event), cudactx.ErrCapturing)
			WantError(t, r.WaitStream(t.Context(), captured.Stream), cudactx.ErrCapturing)
			r.launch(other, 20*time.Millisecond)
			r.record(ordinary, other)
			Check(t, r.WaitEvent(t.Context(), ordinary))
		}
		Check(t, end())
		Equal(t, "idle", r.idle(other.Stream), true)
		WantError(t, r.WaitEvent(t.Context(), event), cudactx.ErrCapturing)
		r.record(event, captured)
		Check(t, r.WaitEvent(t.Context(), event))
	})
}

func TestCapturesThatRaceWithWaits(t *testing.T) {
	OnBoth(t, func(t *testing.T, driver *cuda.Driver) {
		r := newRig(t, driver, flags.Spin)
		queue, event := r.queue(), r.event()
		ctx, stop := context.WithTimeout(t.Context(), running)
		var waiters sync.WaitGroup
		defer waiters.Wait()
		defer stop()
		for range 4 {
			for _, wait := range []waitFunc{r.ofStream(queue), r.ofEvent(event)} {
				waiters.Go(func() {
					for ctx.Err() == nil {
						if err := wait(t.Context()); err != nil && !errors.Is(err, cudactx.ErrCapturing) {
							t.Error(err)
							return
						}
					}
				})
			}
		}
		captures := 0
		for ; captures < 10 || ctx.Err() == nil; captures++ {
			r.launch(queue, 50*time.Microsecond)
			r.record(event, queue)
			end := Capture(t, driver, r.Handle(), queue.Stream)
			r.record(event, queue)
			time.Sleep(time.Millisecond) // the driver may crash on one that begins and ends between two of a wait's calls
			Check(t, end())
		}
		t.Logf("%d captures beside %d waits", captures, r.Stats().Waits)
	})
}
