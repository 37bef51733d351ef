package bench

// This file measures a wait of the driver under the shim. NVIDIA does not document how the
// driver yields, so only a trial shows that a new one still calls the shim's pause. The shim
// must be loaded before the driver, so the trial takes a process of its own.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/internal/deadline"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

const (
	// ShimKernel is the length of the kernels that are waited for.
	ShimKernel = 20 * time.Millisecond
	// shimTime is how long those waits are measured for, after a warm-up.
	shimTime = 12 * ShimKernel
)

// ShimCheck is the outcome of the trial: a wait, or the reason why there is none. It is a part
// of the command's JSON, so its fields are for good.
type ShimCheck struct {
	Skipped string    `json:"skipped,omitempty"`
	Wait    *ShimWait `json:"wait,omitempty"`
}

// ShimWait is how cuStreamSynchronize did in mode adaptive.
type ShimWait struct {
	Ordinal int `json:"ordinal"`
	// Redirected says that the shim could put its pause in place, and Paused that the driver called it.
	Redirected bool    `json:"redirected"`
	Paused     bool    `json:"paused"`
	CPU        float64 `json:"cpu_percent"`
	MedianLate float64 `json:"median_late_us"`
}

// CheckShim runs this executable under the shim, with arguments that make it print the JSON
// of [WaitUnderShim]. It fails if the driver does not yield as the shim expects.
func CheckShim(ctx context.Context, args ...string) (*ShimCheck, error) {
	cmd, err := selfUnderShim(ctx, args)
	if err != nil {
		return &ShimCheck{Skipped: err.Error()}, nil
	}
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

// selfUnderShim fails where the shim cannot be used, which is no fault of the driver.
func selfUnderShim(ctx context.Context, args []string) (*exec.Cmd, error) {
	driver, err := launch.FindDriver()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd, err := launch.Command(ctx, append([]string{self}, args...))
	if err != nil {
		return nil, err
	}
	cmd.Env, err = UnderShim.Environ(driver.Path, launch.EnvironWithoutPolicy())
	return cmd, err
}

func (w *ShimWait) failure() error {
	switch {
	case w == nil || w.Paused:
		return nil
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
	manager, err := cudactx.Open(ctx, cudactx.WithHealthyDevices())
	if err != nil {
		return nil, err
	}
	gpu, err := manager.Retain(ctx, ordinal)
	if err != nil {
		return nil, err
	}
	rig, err := NewRig(manager, gpu)
	if err != nil {
		return nil, err
	}
	before, err := live.OwnCounts()
	if err != nil {
		return &ShimCheck{Skipped: fmt.Sprintf("the shim's counters cannot be read: %v", err)}, nil
	}
	trial := Trial{Workload: Workload{cycle: []lengthRange{{ShimKernel, ShimKernel}}}, Streams: 1, Time: shimTime, NewLane: rig.NewLane}
	results, err := trial.Run(ctx, []Way{{
		Prepare: func() error { return nil }, // the shim has the mode already
		Wait:    func(ctx context.Context, job Job) error { return rig.DriverWait(ctx, job.Stream) },
	}})
	if err != nil {
		return nil, err
	}
	after, err := live.OwnCounts()
	if err != nil {
		return nil, err
	}
	// Only the pause adds to the time of a wait.
	now, then := after.Totals.ByKind[counters.Stream], before.Totals.ByKind[counters.Stream]
	figures := trial.Figures(results[0])
	return &ShimCheck{Wait: &ShimWait{
		Ordinal: ordinal, Redirected: !after.FlagOnly, Paused: now.Asleep+now.Polling > then.Asleep+then.Polling,
		CPU: figures.CPU, MedianLate: figures.MedianLate,
	}}, nil
}
