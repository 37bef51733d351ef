package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

// start runs the service on a simulator until the test ends. Inside synctest.Test, its
// waits and deadlines take no real time.
func start(t *testing.T, sim *cudatest.Sim) *service {
	t.Helper()
	manager, err := cudactx.Open(t.Context(), cudactx.WithDriver(sim.Driver()), cudactx.WithoutEnvironment())
	if err != nil {
		t.Fatal(err)
	}
	s, err := newService(t.Context(), manager, "all", time.Second)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		sim.Finish(s.gpu.Ordinal()) // or Close would wait for the work
		if err := manager.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func wantStatus(t *testing.T, handler http.HandlerFunc, url string, want int) {
	t.Helper()
	response := httptest.NewRecorder()
	handler(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	if response.Code != want {
		t.Errorf("%s gave %d, %q; want %d", url, response.Code, response.Body, want)
	}
}

func TestDeadlineEndsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := start(t, cudatest.New(cudatest.Server(1))), time.Now()
		wantStatus(t, s.ServeHTTP, "/work?tokens=400000", http.StatusGatewayTimeout)
		if took := time.Since(began); took != time.Second {
			t.Errorf("the request took %v, want a second", took)
		}
		wantStatus(t, s.ServeHTTP, "/work?tokens=100", http.StatusOK) // beside the long step, which still runs
		wantStatus(t, s.ServeHTTP, "/work?tokens=many", http.StatusBadRequest)
	})
}

func TestRequestsPileUpIntoBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, cudatest.New(cudatest.Server(1)))
		var clients sync.WaitGroup
		for range 40 {
			clients.Go(func() { wantStatus(t, s.ServeHTTP, "/work?tokens=100", http.StatusOK) })
			synctest.Wait()
		}
		clients.Wait()
		if steps := s.gpu.Stats().Waits; steps != maxSteps+1 {
			t.Errorf("got %d steps, want %d", steps, maxSteps+1)
		}
	})
}

func TestATakenGPUIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := cudatest.New(cudatest.Server(2))
		sim.Fail("cuDevicePrimaryCtxRetain", 0, cuda.ErrorDeviceUnavailable)
		s := start(t, sim)
		wantStatus(t, s.ServeHTTP, "/work?tokens=100", http.StatusOK)
		wantStatus(t, s.health, "/healthz", http.StatusOK)
	})
}

func TestAFaultFailsTheHealthCheck(t *testing.T) {
	const uncorrectableECC = 214
	for _, code := range []cuda.Result{cuda.ErrorIllegalAddress, uncorrectableECC} {
		synctest.Test(t, func(t *testing.T) {
			sim := cudatest.New(cudatest.Server(1))
			s := start(t, sim)
			wantStatus(t, s.health, "/healthz", http.StatusOK)
			time.AfterFunc(time.Millisecond, func() { sim.Fault(0, code) })
			wantStatus(t, s.ServeHTTP, "/work?tokens=1000", http.StatusInternalServerError)
			wantStatus(t, s.health, "/healthz", http.StatusServiceUnavailable)
		})
	}
}

func TestAHungKernelFailsTheHealthCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := cudatest.New(cudatest.Server(1))
		s := start(t, sim)
		for i := range s.steps { // whichever stream the next step gets, it is stuck there
			if err := s.steps[i].stream.Launch(time.Hour); err != nil {
				t.Fatal(err)
			}
		}
		wantStatus(t, s.ServeHTTP, "/work?tokens=100", http.StatusGatewayTimeout)
		wantStatus(t, s.health, "/healthz", http.StatusOK)
		time.Sleep(hungAfter)
		wantStatus(t, s.health, "/healthz", http.StatusServiceUnavailable)

		sim.Finish(0)
		time.Sleep(time.Second)
		wantStatus(t, s.health, "/healthz", http.StatusOK)
	})
}

func TestHungKernelDoesNotBlockTheShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := start(t, cudatest.New(cudatest.Server(1))), time.Now()
		if err := s.steps[0].stream.Launch(time.Hour); err != nil {
			t.Fatal(err)
		}
		if err := shutDown(s.manager); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != shutdownTime {
			t.Errorf("got %v after %v, want a timeout after %v", err, time.Since(began), shutdownTime)
		}
	})
}
