package launch

// A policy with selectors needs the list of devices, and only a started driver has that.

import (
	"context"
	"errors"
	"time"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// devicesTimeout is for starting the driver, which takes long with many cold GPUs.
const devicesTimeout = 2 * time.Minute

// Devices starts the driver in this process, and lists its devices. It changes none of them.
func Devices(ctx context.Context) ([]flags.Device, error) {
	driver, err := cuda.Load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, devicesTimeout)
	defer cancel()
	// With no policy, a manager writes no flag and loads no shim.
	manager, err := cudactx.Open(ctx, cudactx.WithDriver(driver), cudactx.WithoutEnvironment(), cudactx.WithHealthyDevices())
	if err != nil {
		return nil, err
	}
	statuses, err := manager.Status()
	return Selectable(statuses), errors.Join(err, manager.Close())
}

// Selectable returns the devices as selectors see them.
func Selectable(statuses []cudactx.Status) (devices []flags.Device) {
	for _, s := range statuses {
		devices = append(devices, flags.Device{
			Ordinal: s.Ordinal, Name: s.Name, UUID: s.UUID, PCIAddress: s.PCIAddress, Integrated: s.Integrated,
			ComputeMajor: s.ComputeMajor, ComputeMinor: s.ComputeMinor,
		})
	}
	return devices
}
