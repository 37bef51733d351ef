package wait

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// The driver holds up these calls while another thread launches into a full queue.
func TestDeadlinesHoldWhileTheDriverHoldsUpTheMarking(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		records := r.count("cuEventRecord")
		resume := r.sim.Stall("cuEventRecord", 0)
		for range 5 * maxMarking {
			Between(t, "lateness", r.timesOut(20*ms, Stream(r.stream(time.Hour))), 0, markGrace)
		}
		Equal(t, "threads in the driver", records.Load(), maxMarking)

		uses := r.count("cuStreamIsCapturing")
		resume()
		synctest.Wait()
		Equal(t, "uses of the stream after its waits have returned", uses.Load(), 0)
		Check(t, r.wait(t.Context(), Stream(r.stream(ms))))
	})
}

func TestATargetThatIsHeldUpDoesNotStopTheOthers(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		full, idle := Stream(r.stream(time.Hour)), Stream(r.stream(0))
		remove := r.sim.Intercept(func(c cudatest.Call) cuda.Result {
			if c.Name == "cuEventRecord" {
				<-r.owner
			}
			return 0
		})
		for range 2 * maxMarking {
			r.timesOut(ms, full)
		}
		remove()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		Check(t, r.wait(ctx, idle))
		Must(r.Mark(Request{Target: idle, Owner: r.owner}))(t)
	})
}

func TestAFinishedWaitSynchronizesItsMarker(t *testing.T) { // which trims pools and flushes printf
	inBubble(t, func(t *testing.T, r *rig) {
		syncs := r.count("cuEventSynchronize")
		for _, target := range []Target{Stream(r.stream(0)), Stream(r.stream(ms)), Event(r.event(time.Second)), Everything()} {
			Check(t, r.wait(t.Context(), target))
			Equal(t, "calls", syncs.Swap(0), 1)
		}
	})
}

func TestAFailedRecordIsNotBlamedOnACaptureAndItsMarkerGoes(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		target, events := Stream(r.stream(ms)), r.sim.State(0).Events
		for _, call := range []string{"cuEventRecord", "cuStreamIsCapturing", "cuEventQuery"} {
			repair := r.sim.Fail(call, 0, cuda.ErrorInvalidValue)
			err := r.wait(t.Context(), target)
			repair()
			WantError(t, err, cuda.ErrorInvalidValue)
			WantOtherError(t, err, ErrCapturing)
		}
		Equal(t, "markers destroyed", events-r.sim.State(0).Events, 1)
	})
}

func TestCancelledWaitsOnOneEventLeaveNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		slow := Event(r.event(time.Hour))
		before, created := r.sim.State(0), r.count("cuStreamCreate")
		for range 2000 {
			r.timesOut(us, slow)
		}
		Equal(t, "streams created", created.Load(), 0)
		Equal(t, "events", r.sim.State(0).Events, before.Events)

		// Four more distinct events still get helpers of their own.
		for range 3 {
			r.timesOut(us, Event(r.event(time.Hour)))
		}
		Between(t, "the fifth event", r.measure(func() { Check(t, r.wait(t.Context(), Event(r.event(ms)))) }).took, ms, 2*ms)
	})
}

func TestAnEventRecordedAgainDoesNotWaitForItsOldWork(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		event := r.event(time.Hour)
		old := r.start(1, Event(event))
		Check(t, r.Driver.EventRecord(event, r.stream(ms)))
		Between(t, "time", r.measure(func() { Check(t, r.wait(t.Context(), Event(event))) }).took, ms, 2*ms)
		Equal(t, "the old wait has ended", len(old), 0)
	})
}

func TestManyOverlappingEventsAreNeitherLateNorEarly(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		const events = 3 * helperCount
		checked := make(chan bool)
		for i := range events {
			length := time.Duration(1+i*7%events) * ms
			event := r.event(length)
			go func() {
				took := r.measure(func() { Equal(t, "wait", r.wait(t.Context(), Event(event)), nil) }).took
				Between(t, "lateness", took-length, 0, ms/2)
				done, _ := r.Driver.EventQuery(event)
				checked <- done
			}()
		}
		for range events {
			Equal(t, "done", <-checked, true)
		}
	})
}

func TestOldDriverGivesALaterSynchronizeItsOwnCall(t *testing.T) {
	onMachine(t, cudatest.OldDriver(1), func(t *testing.T, r *rig) {
		calls := r.count("cuCtxSynchronize")
		r.stream(10 * ms)
		first := r.start(1, Everything())
		r.stream(50 * ms)
		later := r.start(20, Everything())
		Equal(t, "the first call", r.measure(func() { Check(t, <-first) }).took, 10*ms)
		Equal(t, "the second call", r.measure(func() { Check(t, <-later) }).took, 40*ms)
		Equal(t, "calls", calls.Load(), 2)
		for range 10 {
			r.stream(ms)
			Check(t, r.wait(t.Context(), Everything()))
		}
		stats := r.Counters.Stats()
		Equal(t, "wrong predictions", stats.EarlyPredictions+stats.LatePredictions, 0)
	})
}

func TestADriverThatRefusesToRecordTheContextIsAskedOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		records := r.count("cuCtxRecordEvent")
		r.sim.Fail("cuCtxRecordEvent", 0, cuda.ErrorNotSupported)
		for range 2 {
			r.stream(ms)
			Equal(t, "time", r.measure(func() { Check(t, r.wait(t.Context(), Everything())) }).took, ms)
		}
		Equal(t, "records", records.Load(), 1)
	})
}

func TestHistoriesAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		target := Stream(r.stream(0))
		for key := range uint64(3 * maxHistories) {
			Check(t, r.Wait(t.Context(), Request{Target: target, Hint: Hint{Key: key, HasKey: true}, Owner: r.owner}))
		}
		Equal(t, "histories", len(r.histories.byKind), maxHistories)

		for range 2 * maxHistories {
			Check(t, r.wait(t.Context(), Stream(r.stream(0))))
		}
		Equal(t, "targets", len(r.histories.byTarget), maxHistories)
	})
}

func TestAWaitThatHasReturnedBeginsNoRecord(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		target, records := Stream(r.stream(0)), r.count("cuEventRecord")
		resume := r.sim.Stall("cuStreamIsCapturing", 0)
		r.timesOut(ms, target)
		resume()
		synctest.Wait()
		Equal(t, "records", records.Load(), 0)
	})
}

func TestAWaitThatHasReturnedDoesNotTouchItsEvent(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.timesOut(us, Event(r.event(time.Hour))) // so that there is a busy helper to ask about
		target, uses := Event(r.event(time.Hour)), r.count("cuStreamWaitEvent")
		resume := r.sim.Stall("cuStreamQuery", 0)
		r.timesOut(ms, target)
		resume()
		synctest.Wait()
		Equal(t, "uses", uses.Load(), 0)
	})
}

func TestEventsThatAreHeldUpDoNotStopTheStreams(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		defer r.sim.Stall("cuStreamWaitEvent", 0)()
		for range 2 * maxMarking {
			r.timesOut(ms, Event(r.event(time.Hour)))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		Check(t, r.wait(ctx, Stream(r.stream(ms))))
	})
}

func TestAMarkingThatOutlastsItsDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		target := Stream(r.stream(time.Second))
		r.delay("cuEventRecord", 2*ms)
		Equal(t, "the time that it is given to finish", r.timesOut(2*ms-markGrace/2, target), markGrace/2)
		Equal(t, "but no more than", r.timesOut(ms, target), markGrace)
		time.Sleep(10 * ms)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		Equal(t, "the next wait, which reuses its Work", r.wait(ctx, target), nil)
	})
}

func TestAResetInMidCallIsNamedAsTheCause(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		target := Stream(r.stream(ms))
		r.sim.Intercept(func(c cudatest.Call) cuda.Result {
			if c.Name != "cuEventRecord" {
				return 0
			}
			r.reset.Store(true)
			return cuda.ErrorInvalidHandle
		})
		WantError(t, r.wait(t.Context(), target), errReset, cuda.ErrorInvalidHandle)
	})
}

func TestCleanupSurvivesOneFailureToEnterTheContext(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var remove func()
		remove = r.sim.Intercept(func(cudatest.Call) cuda.Result {
			remove()
			return cuda.ErrorUnknown
		})
		calls := 0
		r.runCleanup(func() { calls++ })
		Equal(t, "calls", calls, 1)
	})
}

func TestAWaitWithADeadlineMarksByItselfIfNoQueueCanBeFull(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		limited, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		stream, markings := r.stream(0), r.countHandOffs()
		for range 10 {
			Check(t, r.sim.Enqueue(stream, 100*us))
			Check(t, r.wait(limited, Stream(stream)))
		}
		Equal(t, "markings by another goroutine", *markings, 1)
		time.Sleep(minFillTime)
		Check(t, r.wait(limited, Stream(stream)))
		Equal(t, "after a pause in which the queue could fill", *markings, 2)
	})
}

// blockingBehindNull returns a blocking stream whose work, like the null stream's before it, takes an hour.
func (r *rig) blockingBehindNull() (stream cuda.Stream) {
	Check(r.t, r.run(func() (err error) {
		if stream, err = r.Driver.StreamCreate(0); err != nil {
			return err
		}
		return errors.Join(r.sim.Enqueue(0, time.Hour), r.sim.Enqueue(stream, time.Hour))
	}))
	return stream
}

func TestAWatchedStreamIsNotUsedAfterItsWait(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.limit.Store(0)
		target := Stream(r.blockingBehindNull())
		var inQuery atomic.Bool
		r.sim.Intercept(func(c cudatest.Call) cuda.Result {
			if c.Name == "cuStreamQuery" {
				inQuery.Store(true)
				time.Sleep(markGrace / 2)
				inQuery.Store(false)
			}
			return 0
		})
		queries := r.count("cuStreamQuery")
		for limit := ms; limit < 2*ms; limit += 130 * us {
			r.timesOut(limit, target)
			Equal(t, "a query is under way", inQuery.Load(), false)
		}
		queries.Store(0)
		r.QueryOldest()
		time.Sleep(time.Second)
		Equal(t, "queries of the stream since", queries.Load(), 0)
	})
}

func TestACaptureThatBeginsOnAWatchedStreamIsUnharmed(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		stream := r.blockingBehindNull()
		results := r.start(1, Stream(stream))
		end := Capture(t, r.Driver, r.Context, stream)
		r.sim.Finish(0)
		time.Sleep(10 * ms)
		Check(t, end())
		Check(t, <-results)
	})
}

func TestAProbeIsNotTakenForTheWork(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		results := r.start(1, Stream(r.blockingBehindNull()))
		time.Sleep(time.Minute)
		Check(t, r.run(func() error { return r.sim.FinishStream(0) }))
		r.QueryOldest()
		time.Sleep(time.Second)
		Equal(t, "waits that have ended", len(results), 0)
	})
}

func TestABusyNullStreamDoesNotStarveAWaitForAStreamThatIsFed(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var stream cuda.Stream
		Check(t, r.run(func() (err error) {
			stream, err = r.Driver.StreamCreate(0)
			return err
		}))
		feed := func() {
			Check(t, r.run(func() error { return errors.Join(r.sim.Enqueue(0, ms), r.sim.Enqueue(stream, ms)) }))
		}
		feed()
		feed()
		results := r.start(1, Stream(stream))
		for range 10 {
			time.Sleep(2 * ms)
			feed()
		}
		Equal(t, "waits that have ended", len(results), 1)
	})
}

func TestAnEventWhoseWaitsHaveTimedOutCanBeUsedForOtherWork(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		event := r.event(time.Hour)
		for range 2 * helperCount {
			r.timesOut(us, Event(event))
		}
		Check(t, r.Driver.EventRecord(event, r.stream(ms)))
		Between(t, "time", r.measure(func() { Check(t, r.wait(t.Context(), Event(event))) }).took, ms, 2*ms)
	})
}
