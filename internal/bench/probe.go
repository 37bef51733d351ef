package bench

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
)

// trialKernel shows that a device works. It is short, since all run it at once.
const trialKernel = time.Millisecond

// WaitCPU is the percent of one core that each kind of wait takes. It is a part of the
// command's JSON, so do not rename or remove these fields.
type WaitCPU struct {
	DriverWaitCPU  float64 `json:"driver_wait_cpu_percent"`
	CudactxWaitCPU float64 `json:"cudactx_wait_cpu_percent"`
}

// Probe is what has been found out about one retained device.
type Probe struct {
	// CPU is nil until it has been measured.
	CPU *WaitCPU
	Err error

	gpu *cudactx.Context
	rig *Rig
}

// Probes holds a probe for each device, by its ordinal.
type Probes map[int]*Probe

// TryDevices runs a short kernel on every device at once.
func TryDevices(ctx context.Context, manager *cudactx.Manager, gpus []*cudactx.Context) Probes {
	probes := Probes{}
	var group sync.WaitGroup
	for _, gpu := range gpus {
		p := &Probe{gpu: gpu}
		probes[gpu.Ordinal()] = p
		group.Go(func() {
			p.rig, p.Err = deadline.Within(ctx, func() (*Rig, error) {
				rig, err := NewRig(manager, gpu)
				if err == nil {
					_, err = measureWaits(ctx, rig, gpu, trialKernel)
				}
				return rig, err
			}, nil)
		})
	}
	group.Wait()
	return probes
}

// MeasureCPU gives each working device its figures for a kernel of the given length, and
// reports whether ctx's deadline allowed that. CPU is counted for the whole process, so
// it takes one device at a time, and to keep that short, only one of each model and mode.
func (probes Probes) MeasureCPU(ctx context.Context, statuses []cudactx.Status, length time.Duration) (complete bool) {
	type kind struct {
		name           string
		wanted, actual flags.Mode
	}
	stillSpins := func(s cudactx.Status) bool {
		p := probes[s.Ordinal]
		return p != nil && errors.Is(p.Err, context.DeadlineExceeded) && s.Actual != flags.Block
	}
	measuringTime := 4 * length // two kernels, and as much again for a loaded machine
	measured := map[kind]*WaitCPU{}
	end, _ := ctx.Deadline()
	complete = true
	for _, s := range statuses {
		p, k := probes[s.Ordinal], kind{s.Name, s.Wanted, s.Actual}
		switch {
		case p == nil || p.Err != nil:
		case measured[k] != nil:
			p.CPU = measured[k]
		case ctx.Err() != nil || time.Until(end) < measuringTime || slices.ContainsFunc(statuses, stillSpins):
			complete = false
		default:
			p.CPU, p.Err = deadline.Within(ctx, func() (*WaitCPU, error) { return measureWaits(ctx, p.rig, p.gpu, length) }, nil)
			measured[k] = p.CPU
		}
	}
	return complete
}

// measureWaits runs one kernel for the driver's wait and one for cudactx's.
func measureWaits(ctx context.Context, rig *Rig, gpu *cudactx.Context, length time.Duration) (*WaitCPU, error) {
	lane, err := rig.NewLane()
	if err != nil {
		return nil, err
	}
	percent := func(wait func(context.Context, cuda.Stream) error) float64 {
		var cores float64
		if err == nil {
			err = lane.Launch(length)
		}
		if err == nil {
			cores, err = CoresDuring(func() error { return wait(ctx, lane.Stream) })
		}
		return Rounded(100 * cores)
	}
	check := &WaitCPU{percent(rig.DriverWait), percent(gpu.WaitStream)}
	if err = errors.Join(err, lane.Close()); err != nil {
		return nil, err
	}
	return check, nil
}
