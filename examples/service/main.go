// Service is an HTTP server whose request deadline cancels a GPU wait, and which
// publishes the wait statistics through expvar.
//
//	curl 'localhost:8080/work?for=20ms'   # 200
//	curl 'localhost:8080/work?for=2s'     # 504 after a second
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
	"sync/atomic"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/examples/internal/demo"
	"github.com/cudactx/cudactx/flags"
)

const (
	streamCount = 4
	longestWork = 5 * time.Second
)

func main() {
	address := flag.String("listen", "localhost:8080", "address to serve on")
	deadline := flag.Duration("deadline", time.Second, "time allowed for each request")
	flag.Parse()
	if err := run(*address, *deadline); err != nil {
		log.Fatal(err)
	}
}

func run(address string, deadline time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	manager, err := demo.Open(ctx, os.Stdout, cudactx.WithMode(flags.Adaptive))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Close()) }()
	s, err := newService(ctx, manager, deadline)
	if err != nil {
		return err
	}
	expvar.Publish("gpu", expvar.Func(func() any { return s.gpu.Stats() }))
	http.Handle("GET /work", s)
	http.HandleFunc("GET /healthz", s.health)

	server := &http.Server{Addr: address, ReadHeaderTimeout: deadline}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	log.Println("listening on", address)
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type service struct {
	gpu      *cudactx.Context
	idle     chan *demo.Stream
	deadline time.Duration
	broken   atomic.Bool
}

func newService(ctx context.Context, manager *cudactx.Manager, deadline time.Duration) (*service, error) {
	gpu, err := manager.Retain(ctx, 0)
	if err != nil {
		return nil, err
	}
	s := &service{gpu: gpu, idle: make(chan *demo.Stream, streamCount), deadline: deadline}
	for range streamCount {
		stream, err := demo.NewStream(manager, gpu)
		if err != nil {
			return nil, err
		}
		s.idle <- stream
	}
	return s, nil
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	length, err := time.ParseDuration(r.FormValue("for"))
	if err != nil || length < 0 || length > longestWork {
		http.Error(w, fmt.Sprintf("give a length of up to %v, such as ?for=20ms", longestWork), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.deadline)
	defer cancel()
	switch err := s.work(ctx, length); {
	case err == nil:
		fmt.Fprintln(w, "done")
	case ctx.Err() != nil:
		http.Error(w, "the GPU did not finish in time", http.StatusGatewayTimeout)
	case errors.Is(err, cuda.ErrRestartNeeded):
		log.Print(err)
		s.broken.Store(true) // every later request would fail too
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// health is a liveness probe: after a GPU fault, only a restart helps.
func (s *service) health(w http.ResponseWriter, _ *http.Request) {
	if s.broken.Load() {
		http.Error(w, cuda.ErrRestartNeeded.Error(), http.StatusServiceUnavailable)
	}
}

func (s *service) work(ctx context.Context, length time.Duration) error {
	var stream *demo.Stream
	select {
	case stream = <-s.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := stream.Launch(length)
	if err == nil {
		err = s.gpu.WaitStream(ctx, stream.Handle())
	}
	if err == nil {
		s.idle <- stream
		return nil
	}
	// Cancelling ends the wait, not the kernel. The next request should not have
	// to queue behind it.
	go func() {
		_ = s.gpu.WaitStream(context.WithoutCancel(ctx), stream.Handle()) // its next user sees any fault
		s.idle <- stream
	}()
	return err
}
