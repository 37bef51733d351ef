package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantScraped(t *testing.T, w *worker, parts ...string) {
	t.Helper()
	response := httptest.NewRecorder()
	w.metrics.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, part := range parts {
		if !strings.Contains(response.Body.String(), part) {
			t.Errorf("%q is missing from the answer, which has status %d:\n%s", part, response.Code, response.Body)
		}
	}
}

func TestScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := cudatest.New(cudatest.Server(1))
		w, err := newWorker(t.Context(), cudactx.WithDriver(sim.Driver()), cudactx.WithoutEnvironment())
		wantError(t, err, nil)
		for range 3 {
			wantError(t, w.step(t.Context(), 7, 10*time.Millisecond), nil)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, w.step(ctx, 8, time.Hour), context.DeadlineExceeded)
		hanging := make(chan error)
		go func() { hanging <- w.gpu.Synchronize(t.Context()) }()
		synctest.Wait()
		wantScraped(t, w,
			`cudactx_wait_seconds_bucket{device="0",key="7",outcome="finished",le="0.0064"} 0`+"\n",
			`cudactx_wait_seconds_bucket{device="0",key="7",outcome="finished",le="0.0256"} 3`+"\n",
			`cudactx_wait_seconds_sum{device="0",key="8",outcome="canceled"} 1`+"\n",
			`cudactx_waits_in_flight{device="0"} 1`+"\n",
			`cudactx_wait_asleep_seconds_total{device="0"} 1.0`)

		sim.Fault(0, cuda.ErrorIllegalAddress)
		wantError(t, <-hanging, cuda.ErrRestartNeeded)
		wantScraped(t, w,
			`cudactx_wait_seconds_count{device="0",key="",outcome="failed"} 1`+"\n",
			`cudactx_waits_in_flight{device="0"} 0`+"\n")
		wantError(t, w.manager.Close(), nil)
	})
}
