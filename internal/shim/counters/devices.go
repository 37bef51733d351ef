package counters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/flags"
)

// Device is a GPU that a process has used.
type Device struct {
	// Ordinal is the number that the process knows it by.
	Ordinal int
	// Own is the mode that the process gave it, and Mode the one in force after "cudactx set".
	Own, Mode flags.Mode
	// UUID is as nvidia-smi prints it: GPU-…, or MIG-… for a MIG instance.
	UUID string
	// ProgramChose says that the program asked for the driver's blocking wait, and that the default
	// has left it so. The mode is keep then.
	ProgramChose bool
}

// Switchable says whether the device obeys a requested mode. Under the other modes the
// driver does not call the shim's pause, or the pause leaves the waiting to it.
func (d Device) Switchable() bool { return d.Own == flags.Block || d.Own == flags.Adaptive }

// Requestable says whether a running process can be switched to a mode.
func Requestable(mode flags.Mode) bool {
	return mode == flags.Adaptive || mode == flags.Block || mode == flags.Spin
}

// UsedDevices returns the devices that the process has used, in the order of their ordinals, without those whose entry is junk.
func (p *Page) UsedDevices() (devices []Device) {
	requested := flags.Mode(p.RequestedMode)
	for ordinal, entry := range p.Devices {
		d := Device{Ordinal: ordinal, Own: flags.Mode(entry.Mode), Mode: flags.Mode(entry.Mode)}
		if entry.Used != 1 || d.Own > flags.Adaptive {
			continue
		}
		if d.Switchable() && Requestable(requested) && p.Redirected != 0 {
			d.Mode = requested
		}
		id, traits, kind := p.Details[ordinal].UUID, p.Details[ordinal].Traits, "GPU"
		if traits&MIGInstance != 0 {
			kind = "MIG"
		}
		d.UUID = fmt.Sprintf("%s-%x-%x-%x-%x-%x", kind, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		d.ProgramChose = traits&ProgramChose != 0
		devices = append(devices, d)
	}
	return devices
}

// FlagOnly says whether a device should sleep in the pause, and has at most the driver's
// blocking flag because the shim could not redirect the driver. Behind a library that only
// forwards to the driver, the shim may not even see which devices are used.
func (p *Page) FlagOnly() bool {
	if p.Redirected != 0 {
		return false
	}
	devices := p.UsedDevices()
	return slices.ContainsFunc(devices, Device.Switchable) || p.Forwards != 0 && len(devices) == 0
}

// ModeText returns the modes in force as a policy: one word if the devices agree, and "" for no device.
func ModeText(devices []Device) string {
	if len(devices) > 0 && !slices.ContainsFunc(devices, func(d Device) bool { return d.Mode != devices[0].Mode }) {
		return devices[0].Mode.String()
	}
	var rules []string
	for _, d := range devices {
		rules = append(rules, fmt.Sprintf("%d=%s", d.Ordinal, d.Mode))
	}
	return strings.Join(rules, ",")
}
