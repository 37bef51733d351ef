package cudactx_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func wantCounts(t *testing.T, gpu *cudactx.Context, want string) {
	t.Helper()
	s := gpu.Stats()
	Equal(t, "stats", fmt.Sprintf("%d in flight, %d ended, %d canceled, %d failed", s.InFlight, s.Waits, s.Canceled, s.Failed), want)
}

func TestStatsShowWaitsWhileTheyHang(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		gpu := gpus[0]
		stuck, other := sim.stream(gpu, time.Hour), sim.stream(gpu, time.Hour)
		pending := Must(gpu.Mark(stuck))(t)
		wantCounts(t, gpu, "0 in flight, 0 ended, 0 canceled, 0 failed")

		pending.Done()
		finished := begin(func() error { return gpu.WaitStream(t.Context(), other) })
		ctx := inASecond(t)
		canceled := begin(func() error { return gpu.Synchronize(ctx) })
		wantCounts(t, gpu, "3 in flight, 0 ended, 0 canceled, 0 failed")
		wantCounts(t, gpus[1], "0 in flight, 0 ended, 0 canceled, 0 failed")

		WantError(t, canceled(), context.DeadlineExceeded)
		Check(t, sim.FinishStream(other))
		Check(t, finished())
		wantCounts(t, gpu, "1 in flight, 2 ended, 1 canceled, 0 failed")

		WantError(t, gpu.WaitStream(ctx, other), context.DeadlineExceeded)
		WantError(t, gpu.WaitStream(t.Context(), cuda.StreamPerThread), cudactx.ErrPerThreadStream)
		sim.Fault(0, cuda.ErrorIllegalAddress)
		<-pending.Done()
		wantCounts(t, gpu, "0 in flight, 5 ended, 2 canceled, 2 failed")
	})
}

func TestStatsShowWaitsThatTheDriverHoldsUp(t *testing.T) {
	inBubble(t, func(t *testing.T, sim machine, gpus []*cudactx.Context) {
		stream, ctx := sim.stream(gpus[0], 0), inASecond(t)
		defer sim.Stall("cuEventRecord", 0)()
		var results []func() error
		for range 20 { // more than may be in the driver at once
			results = append(results, begin(func() error { return gpus[0].WaitStream(ctx, stream) }))
		}
		wantCounts(t, gpus[0], "20 in flight, 0 ended, 0 canceled, 0 failed")
		for _, result := range results {
			WantError(t, result(), context.DeadlineExceeded)
		}
		wantCounts(t, gpus[0], "0 in flight, 20 ended, 20 canceled, 0 failed")
	})
}

func TestObserverGetsEachWaitOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, reports := server(t, 2), make(chan cudactx.WaitReport, 10)
		gpu := Must(sim.open(cudactx.WithWaitObserver(func(r cudactx.WaitReport) { reports <- r })).Retain(t.Context(), 1))(t)
		want := func(wanted ...cudactx.WaitReport) {
			t.Helper()
			synctest.Wait()
			Equal(t, "reports", len(reports), len(wanted))
			for _, w := range wanted[:min(len(wanted), len(reports))] {
				got := <-reports
				WantError(t, got.Err, w.Err)
				got.Duration, got.Err, w.Ordinal = got.Duration.Truncate(time.Second), w.Err, 1
				Equal(t, "report", got, w)
			}
		}
		keyed := func(key uint64, work time.Duration) *cudactx.Pending {
			return Must(gpu.Mark(sim.stream(gpu, work), cudactx.WorkKey(key)))(t)
		}

		Check(t, gpu.WaitStream(t.Context(), sim.stream(gpu, time.Second)))
		want(cudactx.WaitReport{Duration: time.Second})

		pending := keyed(0, 3*time.Second)
		WantError(t, pending.Wait(inASecond(t)), context.DeadlineExceeded)
		want(cudactx.WaitReport{HasKey: true, Duration: time.Second, Err: context.DeadlineExceeded})
		overlapping := begin(func() error { return pending.Wait(t.Context()) })
		Check(t, pending.Wait(t.Context()))
		Check(t, overlapping())
		Check(t, pending.Wait(t.Context()))
		want(cudactx.WaitReport{HasKey: true, Duration: 2 * time.Second})

		<-keyed(7, time.Second).Done()
		want(cudactx.WaitReport{Key: 7, HasKey: true, Duration: time.Second})

		quick, slow := keyed(1, time.Second), keyed(2, time.Minute)
		Must(cudactx.WaitAny(t.Context(), slow, quick))(t)
		want(cudactx.WaitReport{Key: 1, HasKey: true, Duration: time.Second})

		slow.Done()
		Check(t, gpu.Release())
		want(cudactx.WaitReport{Key: 2, HasKey: true, Duration: time.Second, Err: cudactx.ErrReleased})
		wantCounts(t, gpu, "0 in flight, 6 ended, 1 canceled, 1 failed")
	})
}

func TestSlowObserverHoldsUpNoOtherWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, unblock := server(t, 1), make(chan struct{})
		defer close(unblock)
		gpu := Must(sim.open(cudactx.WithWaitObserver(func(r cudactx.WaitReport) {
			if r.HasKey {
				<-unblock
			}
		})).Retain(t.Context(), 0))(t)
		<-Must(gpu.Mark(sim.stream(gpu, ms), cudactx.WorkKey(1)))(t).Done()
		<-sim.pending(gpu, time.Second).Done()
		Check(t, gpu.WaitStream(t.Context(), sim.stream(gpu, time.Second)))
		Check(t, gpu.Release())
	})
}

func TestObserverDoesNotAllocate(t *testing.T) {
	SkipUnlessAllocationsCount(t)
	sim, observed := server(t, 1), make(chan struct{}, 1)
	allocations := func(observe func(cudactx.WaitReport)) (ofWait, ofDone float64) {
		gpu := Must(sim.open(cudactx.WithWaitObserver(observe)).Retain(t.Context(), 0))(t)
		stream := sim.stream(gpu, 0)
		measure := func(wait func() error) float64 {
			return testing.AllocsPerRun(50, func() {
				if err := cmp.Or(sim.Enqueue(stream, 50*us), wait()); err != nil {
					t.Fatal(err)
				}
				if observe != nil {
					<-observed
				}
			})
		}
		return measure(func() error { return gpu.WaitStream(t.Context(), stream) }), measure(func() error {
			pending, err := gpu.Mark(stream)
			if err == nil {
				<-pending.Done()
			}
			return err
		})
	}
	_, unobserved := allocations(nil)
	ofWait, ofDone := allocations(func(cudactx.WaitReport) { observed <- struct{}{} })
	Equal(t, "allocations in a wait", ofWait, 0)
	Equal(t, "allocations added to a Mark and its Done", max(ofDone-unobserved, 0), 0)
}
