package cudatest

import (
	"fmt"
	"time"

	"github.com/cudactx/cudactx/cuda"
)

const currentVersion cuda.Version = 13000

// Machine describes what to simulate. Start from a profile such as [Server] and
// change its fields; [New] copies it.
type Machine struct {
	// Devices is in ordinal order. With none, cuInit finds no device.
	Devices []Device
	// Version decides which functions the driver has. 0 means 13.0.
	Version cuda.Version
}

// Device describes a simulated GPU.
type Device struct {
	cuda.DeviceInfo
	// ActivationTime is how long creating the primary context takes.
	ActivationTime time.Duration
	// PeerGroup, if not 0, joins devices that can address each other's memory.
	PeerGroup int
}

// Server is a machine with n identical GPUs that are all peers.
func Server(n int) Machine {
	var machine Machine
	for ordinal := range n {
		const spread = 0x9e3779b1 // makes short UUID prefixes differ
		machine.Devices = append(machine.Devices, Device{
			DeviceInfo: cuda.DeviceInfo{
				Name:            "Simulated GPU",
				UUID:            fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", uint32(ordinal+1)*spread, ordinal),
				PCIAddress:      fmt.Sprintf("%04X:%02X:00.0", (ordinal+1)/256, (ordinal+1)%256),
				MemoryBytes:     80 << 30,
				ComputeMajor:    9,
				Multiprocessors: 132,
			},
			PeerGroup: 1,
		})
	}
	return machine
}

// OldDriver is a [Server] with a CUDA 10.2 driver: it cannot set the flags of an
// active context, and has none of the optional functions that came later.
func OldDriver(n int) Machine {
	machine := Server(n)
	machine.Version = 10020
	return machine
}

// MIG is one card split into n instances, which share a PCI address.
func MIG(n int) Machine {
	machine := Server(n)
	for i := range machine.Devices {
		d := &machine.Devices[i]
		d.UUID = "MIG" + d.UUID[len("GPU"):]
		d.PCIAddress = machine.Devices[0].PCIAddress
		d.MemoryBytes /= uint64(n)
		d.Multiprocessors /= n
		d.PeerGroup = 0
	}
	return machine
}
