// Service is an HTTP server that batches requests into GPU steps of varying size. It
// selects on the steps in flight, and publishes the wait statistics through expvar.
//
//	curl 'localhost:8080/work?tokens=2000'     # 200
//	curl 'localhost:8080/work?tokens=200000'   # 504 after a second
//	curl localhost:8080/healthz                # 503 after a fault, or with a hung kernel
//	curl localhost:8080/debug/vars
package main

import (
	"context"
	"errors"
	"expvar"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/examples/demo"
	"github.com/cudactx/cudactx/flags"
)

const (
	maxTokens = 500_000
	// hungAfter is far longer than the largest step takes, even behind the others in flight.
	hungAfter = time.Minute
	// startTime bounds the search for a GPU, so that a hung one is passed over.
	startTime = time.Minute
	// shutdownTime is how long the GPU gets to finish its work when the service stops.
	shutdownTime = 10 * time.Second
)

func main() {
	address := flag.String("listen", "localhost:8080", "address to serve on")
	deadline := flag.Duration("deadline", time.Second, "time allowed for each request")
	gpus := flag.String("gpu", "all", `the GPUs to try, in order, such as "1,0" or "sm_90+,all"`)
	flag.Parse()
	if err := run(*address, *gpus, *deadline); err != nil {
		log.Fatal(err)
	}
}

func run(address, gpus string, deadline time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	manager, err := demo.Open(ctx, os.Stdout, cudactx.WithMode(flags.Adaptive), cudactx.WithHealthyDevices())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shutDown(manager)) }()
	s, err := newService(ctx, manager, gpus, deadline)
	if err != nil {
		return err
	}
	expvar.Publish("gpu", expvar.Func(func() any { return s.gpu.Stats() }))
	http.Handle("GET /work", s)
	http.HandleFunc("GET /healthz", s.health)

	server := &http.Server{Addr: address, ReadHeaderTimeout: deadline}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	log.Printf("listening on %s, with device %d, %q", address, s.gpu.Ordinal(), s.gpu.Info().Name)
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// shutDown does not let a hung kernel keep the process alive, as Close would.
func shutDown(manager *cudactx.Manager) error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	return manager.Shutdown(ctx)
}

type service struct {
	manager  *cudactx.Manager
	gpu      *cudactx.Context
	requests chan request
	steps    [maxSteps]step // they belong to runSteps
	deadline time.Duration
	fault    atomic.Pointer[error] // after which every step would fail
}

func newService(ctx context.Context, manager *cudactx.Manager, gpus string, deadline time.Duration) (*service, error) {
	starting, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	gpu, err := manager.RetainFirst(starting, gpus)
	if err != nil {
		return nil, err
	}
	s := &service{manager: manager, gpu: gpu, requests: make(chan request), deadline: deadline}
	for i := range s.steps {
		if s.steps[i].stream, err = demo.NewStream(gpu); err != nil {
			return nil, err
		}
	}
	go s.runSteps(ctx)
	return s, nil
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tokens, err := strconv.Atoi(r.FormValue("tokens"))
	if err != nil || tokens < 1 || tokens > maxTokens {
		http.Error(w, fmt.Sprintf("give 1 to %d tokens, such as ?tokens=2000", maxTokens), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.deadline)
	defer cancel()
	switch err := s.work(ctx, tokens); {
	case err == nil:
		fmt.Fprintln(w, "done")
	case ctx.Err() != nil:
		http.Error(w, "the GPU did not finish in time", http.StatusGatewayTimeout)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// health is a liveness probe: after a GPU fault, or with a kernel that never ends, the
// process must be replaced.
func (s *service) health(w http.ResponseWriter, _ *http.Request) {
	if err := s.checkGPU(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func (s *service) checkGPU() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	statuses, err := s.manager.Status()
	if err != nil {
		return err
	}
	// A hung kernel is no error to the driver, and its requests have long since timed out.
	status := statuses[s.gpu.Ordinal()]
	if status.OldestWork > hungAfter {
		return fmt.Errorf("a step has been on the GPU for %v", status.OldestWork.Round(time.Second))
	}
	return status.Err
}

// work gives up when ctx ends. A step that has begun still runs, and stays in flight until then.
func (s *service) work(ctx context.Context, tokens int) error {
	r := request{tokens, make(chan error, 1)}
	select {
	case s.requests <- r:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
