// Package bench measures ways of waiting for a GPU: how late each returns, and how much CPU
// the whole process uses meanwhile. It also measures whole programs, and draws plots and
// advice from the results.
package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/timer"
)

// Way is one way of waiting.
type Way struct {
	Name string
	// Prepare runs before each of the way's turns, to set the mode.
	Prepare func() error
	Wait    func(context.Context, Job) error
}

// Job is work that has just been launched, with what a program would know about it.
type Job struct {
	Stream cuda.Stream
	// Step is the job's place in the workload's cycle.
	Step int
	// Size is a number in which the job's length is linear.
	Size float64
	// HostWork is how long the host is to compute before it waits.
	HostWork time.Duration
}

// Lane is a stream and a means of giving it work.
type Lane struct {
	Stream cuda.Stream
	Launch func(length time.Duration) error
	Close  func() error
}

// Experiment compares ways on one workload.
type Experiment struct {
	Workload Workload
	// Streams is how many goroutines launch and wait, each on a lane of its own.
	Streams int
	// Busy keeps every core busy with other goroutines.
	Busy bool
	// HostWork is the most that the host computes between a launch and its wait.
	HostWork time.Duration
	// Time is how long each way is measured for, in all.
	Time    time.Duration
	NewLane func() (Lane, error)
}

// Result is one way's figures. Lateness is launch to return, less the kernel's length.
type Result struct {
	Way         string
	Waits       int
	Median, P99 time.Duration
	Elapsed     time.Duration
	CPU         time.Duration
	// Worked is the sum of the kernels' lengths, and Waited that of the times from launch to return.
	Worked, Waited time.Duration
	// OtherWork is what the busy goroutines got done, in arbitrary units.
	OtherWork uint64
}

// Cores returns the CPU used, as a share of one core.
func (r Result) Cores() float64 { return float64(r.CPU) / float64(r.Elapsed) }

// WaitsPerSecond counts all streams together.
func (r Result) WaitsPerSecond() float64 { return float64(r.Waits) / r.Elapsed.Seconds() }

// The ways take turns, so that a change in the machine's load hits them alike.
const rounds = 4

// Run returns a result for each way, in order. After an error, it returns those
// of the ways that have finished a turn.
func (e Experiment) Run(ctx context.Context, ways []Way) (results []Result, err error) {
	contenders := make([]*contender, len(ways))
	for i, way := range ways {
		contenders[i] = &contender{experiment: e, way: way, result: Result{Way: way.Name}}
	}
	defer func() {
		for _, c := range contenders {
			err = errors.Join(err, c.close())
			if c.result.Waits > 0 {
				results = append(results, c.summary())
			}
		}
	}()
	for round := range rounds {
		for turn := range contenders {
			if err := contenders[whoseTurn(round, turn, len(ways))].takeTurn(ctx); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// whoseTurn gives each way other predecessors from round to round, so that none
// always inherits a warm core. The order is 0, 1, -1, 2, -2 and so on, from the round.
func whoseTurn(round, turn, ways int) int {
	step := (turn + 1) / 2
	if turn%2 == 0 {
		step = ways - step
	}
	return (round + step) % ways
}

// contender keeps its lanes from turn to turn, so no way learns from another's waits.
type contender struct {
	experiment Experiment
	way        Way
	lanes      []*runner
	late       []time.Duration
	result     Result
}

type runner struct {
	Lane
	step   int
	random *rand.Rand
	late   []time.Duration
	worked time.Duration
	err    error
}

func (c *contender) takeTurn(ctx context.Context) error {
	const warmUpCycles, warmUpTime = 8, 10 * time.Millisecond
	if err := c.way.Prepare(); err != nil {
		return err
	}
	warmUpWaits := 0
	for len(c.lanes) < c.experiment.Streams {
		lane, err := c.experiment.NewLane()
		if err != nil {
			return err
		}
		// Every way gets the same series of lengths.
		c.lanes = append(c.lanes, &runner{Lane: lane, random: rand.New(rand.NewPCG(uint64(len(c.lanes)), 0))})
		warmUpWaits = warmUpCycles * len(c.experiment.Workload.cycle)
	}
	var others load
	if c.experiment.Busy {
		others.start(runtime.GOMAXPROCS(0))
		defer others.stop()
	}
	if err := c.runLanes(ctx, warmUpWaits, min(warmUpTime, c.experiment.Time)); err != nil {
		return err
	}

	start, cpu, work := timer.Now(), ProcessCPU(), others.done()
	if err := c.runLanes(ctx, 1, c.experiment.Time/rounds); err != nil {
		return err
	}
	c.result.Elapsed += timer.Now() - start
	c.result.CPU += ProcessCPU() - cpu
	c.result.OtherWork += others.done() - work
	for _, r := range c.lanes {
		c.late = append(c.late, r.late...)
		c.result.Worked += r.worked
	}
	c.result.Waits = len(c.late)
	return nil
}

// runLanes launches and waits on every lane, for at least so many waits and so long.
func (c *contender) runLanes(ctx context.Context, waits int, length time.Duration) error {
	until := timer.Now() + length
	var group sync.WaitGroup
	for _, r := range c.lanes {
		r.late, r.worked = r.late[:0], 0
		group.Go(func() {
			for r.err == nil && (len(r.late) < waits || timer.Now() < until) {
				r.err = c.launchAndWait(ctx, r)
			}
		})
	}
	group.Wait()
	for _, r := range c.lanes {
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

func (c *contender) launchAndWait(ctx context.Context, r *runner) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	step, length := c.experiment.Workload.Draw(r.step, r.random)
	r.step++
	job := Job{Stream: r.Stream, Step: step, Size: sizeOf(length)}
	if c.experiment.HostWork > 0 {
		job.HostWork = time.Duration(r.random.Int64N(int64(c.experiment.HostWork)))
	}
	start := timer.Now()
	if err := r.Launch(length); err != nil {
		return err
	}
	err := c.way.Wait(ctx, job)
	r.late, r.worked = append(r.late, timer.Now()-start-length), r.worked+length
	return err
}

// sizeOf is not in proportion to the length, so that a way has to learn both terms.
func sizeOf(length time.Duration) float64 {
	const offset, unit = 500 * time.Microsecond, 10 * time.Microsecond
	return float64(length+offset) / float64(unit)
}

func (c *contender) summary() Result {
	slices.Sort(c.late)
	c.result.Median, c.result.P99 = percentile(c.late, 50), percentile(c.late, 99)
	c.result.Waited = c.result.Worked
	for _, late := range c.late {
		c.result.Waited += late
	}
	return c.result
}

// percentile uses the nearest rank, so p99 is the maximum of fewer than 100 values.
func percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1]
}

func (c *contender) close() (err error) {
	for _, r := range c.lanes {
		err = errors.Join(err, r.Close())
	}
	return err
}
