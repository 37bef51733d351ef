// Package exporter serves a node's CUDA processes to Prometheus, with totals of what they have
// saved that outlive them. It scans on a timer of its own, and a scrape gets the text of the latest scan.
package exporter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/tally"
)

// DefaultInterval is short enough to see nearly every GPU job, since starting CUDA and loading
// a model take seconds, and long enough that a scan of thousands of processes costs little.
const DefaultInterval = 5 * time.Second

// A client has readTimeout to send its request, and writeTimeout to take the answer.
const readTimeout, writeTimeout = 10 * time.Second, 30 * time.Second

// Options says what is served.
type Options struct {
	// Interval is the time from one scan to the next.
	Interval time.Duration
	// FullCommand puts whole command lines into the labels.
	FullCommand bool
	// IgnoreHidepid names users, jobs and processes even where /proc hides them from other users.
	IgnoreHidepid bool
	// OnFailure is told of each scan that fails.
	OnFailure func(error)
}

// Serve answers at /metrics until ctx ends, and then returns nil. It closes the listener.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	latest := newLatest()
	server := newServer(ctx, latest)
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(listener) }()
	go func() { failed <- watch(ctx, latest, options) }() // it is not waited for, since a scan can be slow
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	const grace = 2 * time.Second // for scrapes under way
	ending, stop := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer stop()
	if server.Shutdown(ending) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}

func newServer(ctx context.Context, latest *latest) *http.Server {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", latest)
	routes.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	server := &http.Server{
		Handler: routes, BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: new(connections).track,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, MaxHeaderBytes: 16 << 10,
	}
	server.SetKeepAlivesEnabled(false) // so that the oldest connections are those that stall; see connections
	return server
}

// watch scans until ctx ends. It fails only if its first scan does.
func watch(ctx context.Context, latest *latest, options Options) error {
	watcher, err := tally.Watch(finder.Host())
	if err != nil {
		return fmt.Errorf("cannot scan the processes: %w", err)
	}
	defer watcher.Close()
	scanUntilDone(ctx, watcher.Scan, latest, options)
	return nil
}

// scanUntilDone publishes the findings of each scan. It goes on after a scan that fails. The previous findings stay, and the next scan makes up for it.
func scanUntilDone(ctx context.Context, scan func() (*live.Snapshot, error), latest *latest, options Options) {
	var found *findings
	totals, failures := newTotals(), 0
	const firstInterval = time.Second // for which scrapes wait
	for wait := min(options.Interval, firstInterval); ; wait = options.Interval {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		if snapshot, err := scan(); err != nil {
			failures++
			options.OnFailure(fmt.Errorf("a scan failed: %w", err))
		} else {
			now := time.Now()
			totals.add(snapshot, now)
			found = &findings{snapshot, totals.clone(), now}
		}
		found, failures := found, failures // as they are now, since the text is made later
		latest.publish(func() []byte {
			return metricsText(found, failures, view{anonymous: !options.IgnoreHidepid && finder.Host().ProcessesArePrivate(), fullCommand: options.FullCommand})
		})
	}
}

// latest serves the text of the latest scan. That is made at most once, and only if somebody asks for it.
type latest struct {
	text  atomic.Pointer[func() []byte]
	ready chan struct{} // closed once there is a text
}

func newLatest() *latest { return &latest{ready: make(chan struct{})} }

func (l *latest) publish(makeText func() []byte) {
	once := sync.OnceValue(makeText)
	if l.text.Swap(&once) == nil {
		close(l.ready)
	}
}

func (l *latest) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-l.ready:
	case <-r.Context().Done():
	}
	text := l.text.Load()
	if text == nil {
		http.Error(w, "the first scan has not finished", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write((*text)()) // a scraper that has gone is no fault of ours
}
