package bench

// This file measures a wait of the driver under the shim. NVIDIA documents neither how the driver
// starts nor how it yields, so only a real wait shows that the first stage sees a new one start, and that
// this calls the shim's pause. The first stage is preloaded, so the check takes a process of its own.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/deadline"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/tally"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

const (
	// ShimKernel is the length of the kernels that are waited for.
	ShimKernel = 20 * time.Millisecond
	// shimTime is how long those waits are measured for, after a warm-up.
	shimTime = 12 * ShimKernel
)

// ShimCheck is the outcome of the check: a wait, or the reason why there is none. It is a part
// of the command's JSON, so do not rename or remove these fields.
type ShimCheck struct {
	Skipped string    `json:"skipped,omitempty"`
	Wait    *ShimWait `json:"wait,omitempty"`
}

// ShimWait is how cuStreamSynchronize did in mode adaptive.
type ShimWait struct {
	Ordinal int `json:"ordinal"`
	// NotJoined says that the shim did not join the driver, and so nothing was measured.
	NotJoined bool `json:"not_joined,omitempty"`
	// Redirected says that the shim could put its pause in place, and Paused that the driver called it.
	Redirected bool    `json:"redirected"`
	Paused     bool    `json:"paused"`
	CPU        float64 `json:"cpu_percent"`
	MedianLate float64 `json:"median_late_us"`
}

// CheckShim runs this executable under the shim, with arguments that make it print the JSON
// of [WaitUnderShim]. It fails if the driver is not joined, or does not yield as the shim expects.
func CheckShim(ctx context.Context, args ...string) (*ShimCheck, error) {
	environ, err := UnderShim.Environ(launch.EnvironWithoutPolicy())
	if err != nil { // which is no fault of the driver
		return &ShimCheck{Skipped: err.Error()}, nil
	}
	cmd := launch.SelfCommand(ctx, args...)
	cmd.Env = environ
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A process that hangs in the driver may outlast even being killed, and must not hold us up.
	if err := deadline.Do(ctx, cmd.Run); ctx.Err() != nil {
		return nil, fmt.Errorf("the wait under the shim did not end: %w", ctx.Err())
	} else if err != nil {
		return nil, fmt.Errorf("the wait under the shim failed: %w\n%.*s", err, maxQuoted, strings.TrimSpace(stderr.String()))
	}
	// A driver may print too, so only the last line counts.
	output := strings.TrimSpace(stdout.String())
	check := new(ShimCheck)
	if err := json.Unmarshal([]byte(output[strings.LastIndexByte(output, '\n')+1:]), check); err != nil {
		return nil, fmt.Errorf("the wait under the shim gave no result: %w", err)
	}
	return check, check.Wait.failure()
}

func (w *ShimWait) failure() error {
	switch {
	case w == nil || w.Paused:
		return nil
	case w.NotJoined:
		return errors.New(`the shim does not join this driver as it starts, so "cudactx run", "env", "node" and "oci" change nothing; ` +
			"set the mode in the program instead")
	case !w.Redirected:
		return errors.New(`the shim cannot redirect this driver's sched_yield, so "cudactx run" only sets the blocking flag, under which some waits still spin`)
	default:
		return errors.New(`this driver does not call sched_yield as it waits, so its waits do not sleep under "cudactx run"; ` +
			"set the mode block in the program instead")
	}
}

// WaitUnderShim measures the driver's wait on one device, in the process that [CheckShim] starts.
// It leaves the context to end with the process.
func WaitUnderShim(ctx context.Context, ordinal int) (*ShimCheck, error) {
	driver, err := cuda.Load()
	if err != nil {
		return nil, err
	}
	// With no policy the manager loads no shim of its own, which would hide a failure of the first stage.
	manager, err := cudactx.Open(ctx, cudactx.WithDriver(driver), cudactx.WithHealthyDevices())
	if err != nil {
		return nil, err
	}
	if control.In(driver) == nil {
		return &ShimCheck{Wait: &ShimWait{Ordinal: ordinal, NotJoined: true}}, nil
	}
	gpu, err := manager.Retain(ctx, ordinal)
	if err != nil {
		return nil, err
	}
	rig, err := NewRig(manager, gpu)
	if err != nil {
		return nil, err
	}
	before, err := tally.OwnCounts(finder.Host())
	if err != nil {
		return &ShimCheck{Skipped: fmt.Sprintf("the shim's counters cannot be read: %v", err)}, nil
	}
	experiment := Experiment{Workload: Workload{cycle: []lengthRange{{ShimKernel, ShimKernel}}}, Streams: 1, Time: shimTime, NewLane: rig.NewLane}
	results, err := experiment.Run(ctx, []Way{{
		Prepare: func() error { return nil }, // the shim has the mode already
		Wait:    func(ctx context.Context, job Job) error { return rig.DriverWait(ctx, job.Stream) },
	}})
	if err != nil {
		return nil, err
	}
	after, err := tally.OwnCounts(finder.Host())
	if err != nil {
		return nil, err
	}
	// Only the pause adds to the time of a wait.
	now, then := after.Totals.ByKind[counters.Stream], before.Totals.ByKind[counters.Stream]
	figures := experiment.Figures(results[0])
	return &ShimCheck{Wait: &ShimWait{
		Ordinal: ordinal, Redirected: !after.FlagOnly, Paused: now.Asleep+now.Polling > then.Asleep+then.Polling,
		CPU: figures.CPU, MedianLate: figures.MedianLate,
	}}, nil
}
