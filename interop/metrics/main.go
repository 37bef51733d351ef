// Metrics feeds cudactx's waits to Prometheus's Go client. It runs kernels of two
// lengths in turn, on a simulated GPU if the machine has none.
//
//	curl localhost:2112/metrics
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/examples/demo"
	"github.com/cudactx/cudactx/flags"
)

func main() {
	address := flag.String("listen", "localhost:2112", "address to serve on")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	w, err := newWorker(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: w.metrics, ReadHeaderTimeout: time.Second}
	go func() { log.Fatal(server.ListenAndServe()) }()
	log.Println("listening on", address)

	lengths := []time.Duration{time.Millisecond, 20 * time.Millisecond}
	for key := 0; err == nil; key = (key + 1) % len(lengths) {
		err = w.step(ctx, uint64(key), lengths[key])
	}
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, w.manager.Close())
}

// worker runs kernels on device 0, and serves their metrics.
type worker struct {
	manager *cudactx.Manager
	gpu     *cudactx.Context
	stream  *demo.Stream
	metrics http.Handler
}

func newWorker(ctx context.Context, options ...cudactx.Option) (*worker, error) {
	registry := prometheus.NewRegistry()
	options = append(options, cudactx.WithMode(flags.Adaptive), cudactx.WithWaitObserver(newWaitHistogram(registry)))
	manager, err := demo.Open(ctx, os.Stdout, options...)
	if err != nil {
		return nil, err
	}
	w := &worker{manager: manager, metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	if w.gpu, err = manager.Retain(ctx, 0); err == nil {
		w.stream, err = demo.NewStream(w.gpu)
	}
	if err != nil {
		return nil, errors.Join(err, manager.Close())
	}
	registerStats(registry, w.gpu)
	return w, nil
}

func (w *worker) step(ctx context.Context, key uint64, length time.Duration) error {
	if err := w.stream.Launch(length); err != nil {
		return err
	}
	pending, err := w.gpu.Mark(w.stream.Handle(), cudactx.WorkKey(key))
	if err != nil {
		return err
	}
	return pending.Wait(ctx)
}
