package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestDeadlineCancelsTheWait(t *testing.T) {
	sim := cudatest.New(cudatest.Server(1))
	manager := Must(cudactx.Open(t.Context(), cudactx.WithDriver(sim.Driver())))(t)
	s := Must(newService(t.Context(), manager, 500*time.Millisecond))(t)
	for query, want := range map[string]int{"1ms": http.StatusOK, "5s": http.StatusGatewayTimeout, "soon": http.StatusBadRequest} {
		response := httptest.NewRecorder()
		s.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/work?for="+query, nil))
		Equal(t, "status for "+query, response.Code, want)
	}
	sim.Finish(0)
	Eventually(t, "every stream is back", func() bool { return len(s.idle) == streamCount })

	for _, want := range []int{http.StatusOK, http.StatusServiceUnavailable} {
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/work?for=0s", nil))
		response := httptest.NewRecorder()
		s.health(response, nil)
		Equal(t, "health", response.Code, want)
		sim.Fault(0, cuda.ErrorIllegalAddress)
	}
	Check(t, manager.Close())
}
