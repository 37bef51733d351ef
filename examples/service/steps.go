package main

import (
	"context"
	"errors"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/examples/demo"
)

const (
	// maxSteps bounds the steps in flight, each on a stream of its own. Requests that
	// find none free pile up, and so make larger batches.
	maxSteps = 2
	// maxBatch is the most tokens that a step takes on before it stops adding requests.
	maxBatch = 4096

	// A step stands in for a model: its length grows with its tokens.
	stepTime, tokenTime = 500 * time.Microsecond, 10 * time.Microsecond
)

type request struct {
	tokens int
	result chan error // has room for the one result, so a step never waits for a client
}

// step is one batch on the GPU. It is free while pending is nil.
type step struct {
	stream  *demo.Stream
	pending *cudactx.Pending
	batch   []request
}

// done is nil for a free step, which select then passes over.
func (s *step) done() <-chan struct{} {
	if s.pending == nil {
		return nil
	}
	return s.pending.Done()
}

// runSteps batches the requests, until ctx ends.
func (s *service) runSteps(ctx context.Context) {
	for {
		var free *step
		var requests <-chan request // nil while every step is in flight
		for i := range s.steps {
			if s.steps[i].pending == nil {
				free, requests = &s.steps[i], s.requests
			}
		}
		select {
		case first := <-requests:
			s.launch(free, first)
		case <-s.steps[0].done():
			s.finish(&s.steps[0], s.steps[0].pending.Err())
		case <-s.steps[1].done():
			s.finish(&s.steps[1], s.steps[1].pending.Err())
		case <-ctx.Done():
			return
		}
	}
}

// launch starts a step with the requests that are waiting.
func (s *service) launch(free *step, first request) {
	free.batch = append(free.batch[:0], first)
	tokens := first.tokens
	for more := true; more && tokens < maxBatch; {
		select {
		case next := <-s.requests:
			free.batch, tokens = append(free.batch, next), tokens+next.tokens
		default:
			more = false
		}
	}
	err := free.stream.Launch(stepTime + time.Duration(tokens)*tokenTime)
	if err == nil {
		// One key for the model, so that what one stream learns serves the other.
		free.pending, err = s.gpu.Mark(free.stream.Handle(), cudactx.WorkKey(0), cudactx.WorkSize(float64(tokens)))
	}
	if err != nil {
		s.finish(free, err)
	}
}

func (s *service) finish(ended *step, err error) {
	if errors.Is(err, cuda.ErrRestartNeeded) || errors.Is(err, cuda.ErrDeviceUnavailable) {
		s.fault.Store(&err)
	}
	for _, r := range ended.batch {
		r.result <- err
	}
	ended.pending = nil
}
