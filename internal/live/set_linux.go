package live

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// SetMode asks a running process for a mode that is [counters.Requestable], by writing one
// byte into its page. It returns the devices before and after, or none if it wrote nothing.
// A device that cannot follow is an error, and does not keep the others from being switched.
func SetMode(pid PID, mode flags.Mode) (before, after []counters.Device, err error) {
	j, err := openJob(pid, readWrite)
	if err != nil {
		return nil, nil, pid.failure(err)
	}
	defer j.close()
	if err := j.whyNotSwitchable(); err != nil {
		return nil, nil, pid.failure(err)
	}
	devices := j.page.UsedDevices()
	var failures []error
	for _, d := range devices {
		if !d.Switchable() && d.Own != mode {
			failures = append(failures, pid.failure(fmt.Errorf("device %d is left in mode %s, since only one that was "+
				"started in adaptive or block can be switched", d.Ordinal, d.Own)))
		}
	}
	if len(failures) > 0 && !slices.ContainsFunc(devices, counters.Device.Switchable) {
		return nil, nil, errors.Join(failures...)
	}
	j.page.RequestedMode = uint8(mode)
	return devices, j.page.UsedDevices(), errors.Join(failures...)
}

func (j *job) whyNotSwitchable() error {
	if _, err := j.currentStat(); err != nil {
		return err
	}
	switch {
	case j.cause != nil:
		return j.cause
	case j.state != "":
		return fmt.Errorf("there is no shim in it to switch. %s", j.state.Sentence())
	case j.page == nil || len(j.page.UsedDevices()) == 0:
		return errors.New("it has not used a GPU yet, so it has no mode to switch")
	case j.page.FlagOnly():
		return errors.New("the shim could not redirect its driver, so only a restart can change its mode")
	default:
		return nil
	}
}
