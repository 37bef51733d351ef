//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package intercept_test

// A manager's own waits beside the real shim, on the test driver and in real time.

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/live/tally"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// service is a program that has opened a manager in mode adaptive, and has a stream on device 0.
type service struct {
	*cudactx.Context
	t       *testing.T
	manager *cudactx.Manager
	driver  *cuda.Driver
	stream  cuda.Stream
}

// asService runs body in a child process.
func asService(t *testing.T, body func(*testing.T, *service)) { asServiceAfter(t, func() {}, body) }

func asServiceAfter(t *testing.T, beforeOpen func(), body func(*testing.T, *service)) {
	InChild(t, func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, "CUDACTX_SYNC=", "LD_LIBRARY_PATH="+filepath.Dir(shimtest.BuildDriver(t)))
	}, func() {
		beforeOpen()
		s := &service{t: t, manager: open(t, adaptive)}
		s.Context, s.driver = Must(s.manager.Retain(t.Context(), 0))(t), s.manager.Driver()
		Check(t, s.Do(func() (err error) {
			s.stream, err = s.driver.StreamCreate(cuda.StreamNonBlocking)
			return err
		}))
		body(t, s)
	})
}

//go:uintptrescapes
func (s *service) call(name string, args ...uintptr) {
	s.t.Helper()
	Check(s.t, s.Do(func() error { return Must(s.driver.Func(name))(s.t).Call(args...) }))
}

// launch queues a kernel, whose grid on the test driver is its length.
func (s *service) launch(stream cuda.Stream, length time.Duration) {
	s.call("cuLaunchKernel", 1, uintptr(length), 1, 1, 2, 3, 4, 5, uintptr(stream), 0, 0)
}

// step launches a kernel and waits for it, and returns the share of that wait which was spent polling.
func (s *service) step(length time.Duration) (polling float64) {
	before := s.Stats()
	s.launch(s.stream, length)
	Check(s.t, s.WaitStream(s.t.Context(), s.stream))
	after := s.Stats()
	return float64(after.Polling-before.Polling) / float64(after.Polling+after.Asleep-before.Polling-before.Asleep)
}

// driverCalls is the test driver's count, which is the first field of its struct mock.
func (s *service) driverCalls() int32 {
	address := Must(purego.Dlsym(Must(purego.Dlopen(s.driver.Path(), purego.RTLD_NOW))(s.t), "mock"))(s.t)
	return **(**int32)(unsafe.Pointer(&address))
}

// takesTheShortWay reports whether a wait for an idle stream makes only a few driver calls.
func (s *service) takesTheShortWay(stream cuda.Stream) bool {
	before := s.driverCalls()
	Check(s.t, s.WaitStream(s.t.Context(), stream))
	return s.driverCalls()-before <= 9
}

var self = []live.PID{live.PID(os.Getpid())}

func (s *service) set(mode flags.Mode) {
	Must(switcher.Set(finder.Host(), self, switcher.Request{Mode: mode}))(s.t)
}

func (s *service) totals() counters.Totals { return Must(tally.OwnCounts(finder.Host()))(s.t).Totals }

func TestBothKindsOfWaitAreInStatsAndOnThePage(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		const length, each = 50 * time.Millisecond, 3
		for range each {
			s.step(length)
			Check(t, s.WaitStream(t.Context(), s.stream))
			s.launch(s.stream, length)
			s.call("cuStreamSynchronize", uintptr(s.stream))
		}
		stats, page := s.Stats(), s.totals()
		Equal(t, "waits in Stats", stats.Waits, 3*each)
		Equal(t, "waits on the page", page.ByKind[0].Count, 3*each)
		Equal(t, "queries that pass for the program's own", page.Queries, 0)
		for name, asleep := range map[string]time.Duration{"in Stats": stats.Asleep, "on the page": page.All().Asleep} {
			if asleep < (each+1)*length {
				t.Errorf("asleep %s: %v, of %d waits of %v", name, asleep, 2*each, length)
			}
		}
		Equal(t, "another device's", Must(s.manager.Retain(t.Context(), 1))(t).Stats(), cudactx.Stats{})
		Equal(t, "a later manager's", Must(open(t).Retain(t.Context(), 0))(t).Stats(), cudactx.Stats{})
	})
}

// The test driver cannot mark a whole context.
func TestASynchronizeThatWaitsInTheDriverIsOnThePageOnce(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		s.launch(s.stream, 10*time.Millisecond)
		Check(t, s.Synchronize(t.Context()))
		Equal(t, "waits", s.totals().All().Count, 1)
	})
}

func TestStatsHaveTheWaitsThatAreLeftToTheDriver(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		Check(t, s.SetMode(flags.Spin))
		s.launch(s.stream, 100*time.Millisecond)
		s.call("cuStreamSynchronize", uintptr(s.stream))
		if stats := s.Stats(); stats.Waits != 1 || stats.Polling == 0 || stats.Asleep != 0 {
			t.Errorf("after one wait in mode spin: %+v", stats)
		}
	})
}

func TestAGoWaitShowsWhileItLasts(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		s.launch(s.stream, 4*time.Second)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error)
		go func() { ended <- s.WaitStream(ctx, s.stream) }()
		sample := func() live.Process {
			return Must(tally.Sample(t.Context(), finder.Host(), self, 300*time.Millisecond))(t).Processes[0]
		}
		sample()
		s.launch(0, 30*time.Millisecond) // a younger wait comes and goes
		Check(t, s.WaitStream(t.Context(), 0))
		process := sample()
		Equal(t, "state", process.State, counters.Sleeping)
		if process.Waiting < 500*time.Millisecond {
			t.Errorf("the oldest wait shows as %v old", process.Waiting)
		}
		cancel()
		WantError(t, <-ended, context.Canceled)
		Equal(t, "the oldest wait, after its end", sample().Waiting, 0)
	})
}

// stillRunning is the length of work that must not end before its wait begins, even on a busy machine.
const stillRunning = 100 * time.Millisecond

func TestSetReachesGoWaitsUntilTheProgramChangesTheMode(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		type shown struct {
			actual, requested flags.Mode
			drifted, polls    bool
		}
		want := func(when string, want shown) {
			t.Helper()
			status := Must(s.manager.Status())(t)[0]
			Equal(t, when, shown{status.Actual, status.Requested, status.Drifted, s.step(stillRunning) == 1}, want)
		}
		spinning, asWanted := shown{flags.Spin, flags.Spin, true, true}, shown{actual: flags.Block}
		want("at first", asWanted)
		for name, change := range map[string]func() error{
			"Apply":   func() error { return s.manager.Apply(Must(flags.Parse("block"))(t)) },
			"SetMode": func() error { return s.SetMode(flags.Block) },
			"Reapply": s.manager.Reapply,
		} {
			s.set(flags.Spin)
			want("after set", spinning)
			Check(t, change())
			want("after "+name, asWanted)
		}
		s.set(flags.Adaptive)
		want("after a set to the other mode that sleeps", shown{flags.Block, flags.Adaptive, true, false})

		s.set(flags.Spin)
		Must(s.manager.Retain(t.Context(), 0))(t)
		Check(t, open(t).Apply(flags.Policy{}))
		want("after calls that choose no mode", spinning)
	})
}

func TestATrialSwitchesGoWaitsAndTakesTheirThreadsAsOne(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		for range 3 {
			done := make(chan struct{})
			go func() {
				defer close(done)
				runtime.LockOSThread() // until the thread ends, so that each has another thread
				s.step(time.Millisecond)
				s.step(time.Millisecond)
			}()
			<-done
		}
		job := Must(switcher.HoldForTrial(t.Context(), finder.Host(), self))(t)
		defer job.Close()
		Equal(t, "launches, which Go's markers are not", job.Launches(), 6)
		var maxLaunches uint64
		for _, thread := range Must(job.Read())(t).Threads {
			if thread.Waited > 0 {
				maxLaunches = max(maxLaunches, thread.Launches)
			}
		}
		if maxLaunches < 3 {
			t.Errorf("the thread that waits has %d launches", maxLaunches)
		}
		Check(t, job.Request(counters.TrialSpin))
		Equal(t, "the share of polling", s.step(stillRunning), 1)
	})
}

func TestTheShimTellsWhatWasLaunched(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		const pause = 5 * time.Millisecond
		signatureOf := func(stream cuda.Stream, grid time.Duration) uint64 {
			s.launch(stream, grid)
			time.Sleep(pause)
			signature, age, _ := control.In(s.driver).Waits().TakeWork(s.Handle(), control.Source{Handle: uintptr(stream)})
			if age < pause {
				t.Errorf("work that was launched %v ago has the age %v", pause, age)
			}
			return signature
		}
		first := signatureOf(s.stream, 1)
		Equal(t, "the same launch on the null stream", signatureOf(0, 1), first)
		if other := signatureOf(s.stream, 2); other == first {
			t.Errorf("two launches have the signature %#x", other)
		}
		for _, length := range []time.Duration{1, pause} { // the wait finds the stream idle, and busy
			s.step(length)
			Equal(t, "the same launch after a wait", signatureOf(s.stream, 1), first)
		}
	})
}

func TestAnIdleStreamTakesAFewDriverCalls(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		Equal(t, "a stream", s.takesTheShortWay(s.stream), true)
		Equal(t, "the null stream", s.takesTheShortWay(0), true)
		began := time.Now()
		s.launch(0, stillRunning)
		Equal(t, "a busy stream", s.takesTheShortWay(0), false)
		if took := time.Since(began); took < stillRunning {
			t.Errorf("that wait ended after %v", took)
		}

		runtime.LockOSThread()
		var foreign cuda.Context
		Check(t, Must(s.driver.Func("cuCtxCreate_v2"))(t).Call(uintptr(unsafe.Pointer(&foreign)), 0, 0))
		WantError(t, s.WaitStream(t.Context(), 0), cudactx.ErrForeignContext)
		Must(s.driver.CtxPop())(t)
		WantError(t, s.WaitStream(t.Context(), cuda.StreamPerThread), cudactx.ErrPerThreadStream)
		Check(t, s.driver.PrimaryCtxReset(0))
		WantError(t, s.WaitStream(t.Context(), s.stream), cudactx.ErrReset)
	})
}

func TestTheShortWayPollsForAsLongAsItMay(t *testing.T) {
	asService(t, func(t *testing.T, s *service) {
		const length = 200 * time.Millisecond
		id := Must(s.driver.CtxID(s.Handle()))(t)
		try := func(pollTime time.Duration) control.ShortWay {
			short, took := control.In(s.driver).Waits().FinishSoon(s.Handle(), id, 0, s.stream, pollTime)
			Above(t, "the time taken", took, 0)
			return short
		}
		s.launch(0, length)
		Equal(t, "with too little time", try(time.Millisecond), control.StillBusy)
		s.set(flags.Block)
		Equal(t, "after a set to block", try(time.Minute), control.StillBusy)
		s.set(flags.Adaptive)
		Equal(t, "with enough", try(time.Minute), control.FinishedSoon)
		Equal(t, "once it is idle", try(time.Minute), control.WasIdle)
		if all := s.totals().All(); all.Count != 2 || all.Polling == 0 || all.Polling > 10*length {
			t.Errorf("on the page: %+v", all)
		}
	})
}

func TestWaitsBesideTheShimDoNotAllocate(t *testing.T) {
	SkipUnlessAllocationsCount(t)
	asService(t, func(t *testing.T, s *service) {
		launch := Must(s.driver.Func("cuLaunchKernel"))(t)
		args := []uintptr{1, uintptr(100 * time.Microsecond), 1, 1, 2, 3, 4, 5, uintptr(s.stream), 0, 0}
		Equal(t, "allocations in a launch, a wait for it and a wait for nothing", testing.AllocsPerRun(100, func() {
			if err := cmp.Or(launch.Call(args...), s.WaitStream(t.Context(), s.stream), s.WaitStream(t.Context(), s.stream)); err != nil {
				t.Fatal(err)
			}
		}), 0)
	})
}

func TestTheShortWayIsNotTakenWhereAQueryCouldDoHarm(t *testing.T) {
	for name, cause := range map[string]func(*service){
		"a capture":            func(s *service) { s.call("cuStreamBeginCapture_v2", 0, 0) },
		"a capture to a graph": func(s *service) { s.call("cuStreamBeginCaptureToGraph", 0, 0, 0, 0, 0, 0) },
		"a memory pool":        func(s *service) { s.call("cuMemFreeAsync", 1, 0) },
		"a full queue": func(s *service) {
			for range 1030 {
				s.launch(0, stillRunning)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			asService(t, func(t *testing.T, s *service) {
				cause(s)
				Equal(t, "the short way", s.takesTheShortWay(s.stream), false)
			})
		})
	}
}

// mumax3, for one, starts the driver itself before it opens a manager.
func TestALateShimTakesTheShortWayOnlyForTheNullStream(t *testing.T) {
	asServiceAfter(t, func() { Check(t, Must(cuda.Load())(t).Init()) }, func(t *testing.T, s *service) {
		Equal(t, "the null stream", s.takesTheShortWay(0), true)
		Equal(t, "another", s.takesTheShortWay(s.stream), false)
	})
}
