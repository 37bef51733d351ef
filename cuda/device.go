package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

// Device is a CUdevice. It owns nothing.
type Device int32

const noDevice Device = -1

// ComputeMode says who may create contexts on a device. An administrator sets it.
type ComputeMode int32

// The compute modes.
const (
	ComputeDefault          ComputeMode = 0
	ComputeProhibited       ComputeMode = 2
	ComputeExclusiveProcess ComputeMode = 3
)

// String returns "default", "prohibited" or "exclusive-process".
func (m ComputeMode) String() string {
	switch m {
	case ComputeDefault:
		return "default"
	case ComputeProhibited:
		return "prohibited"
	case ComputeExclusiveProcess:
		return "exclusive-process"
	default:
		return fmt.Sprintf("ComputeMode(%d)", int32(m))
	}
}

// DeviceInfo is a device's identity, as a plain value.
type DeviceInfo struct {
	// Name is the product name.
	Name string
	// UUID is spelt as by nvidia-smi: "GPU-…", or "MIG-…" for a MIG instance.
	UUID string
	// PCIAddress looks like "0000:3B:00.0". MIG instances of one card share it.
	PCIAddress string
	// MemoryBytes is the device's total memory.
	MemoryBytes uint64
	// ComputeMajor and ComputeMinor are the compute capability.
	ComputeMajor, ComputeMinor int
	// Multiprocessors is the number of streaming multiprocessors (SMs).
	Multiprocessors int
	// NUMANode is the host's NUMA node that is closest to the device. It is -1 on a
	// host without NUMA, and with a driver before CUDA 12.2, which does not tell.
	NUMANode int
	// ComputeMode says who may create contexts.
	ComputeMode ComputeMode
	// Integrated is true for a GPU that shares the host's memory.
	Integrated bool
	// MPS is true if contexts on the device go through NVIDIA's Multi-Process
	// Service. Drivers before CUDA 12.3 do not tell.
	MPS bool
}

// DeviceCount returns the number of devices that the process can see.
func (d *Driver) DeviceCount() (int, error) {
	count, err := get[int32](d, abi.DeviceGetCount, noDevice)
	return int(count), err
}

// Device returns the device with an ordinal from 0 to [Driver.DeviceCount] - 1.
func (d *Driver) Device(ordinal int) (Device, error) {
	device := Device(ordinal)
	if int(device) != ordinal { // C's int would wrap round to a real device
		device = noDevice
	}
	return get[Device](d, abi.DeviceGet, device, uintptr(device))
}

// DeviceInfo reads a device's identity. It creates no context. Only the name is
// essential: what else the driver does not support is left at its zero value, or
// at -1 for the NUMA node.
func (d *Driver) DeviceInfo(device Device) (info DeviceInfo, err error) {
	if info.Name, err = d.deviceText(abi.DeviceGetName, device); err != nil {
		return DeviceInfo{}, err
	}
	if info.PCIAddress, err = optional(d.deviceText(abi.DeviceGetPCIBusID, device)); err != nil {
		return DeviceInfo{}, err
	}
	if info.UUID, err = optional(d.deviceUUID(device, info.Name)); err != nil {
		return DeviceInfo{}, err
	}
	if info.MemoryBytes, err = optional(get[uint64](d, abi.DeviceTotalMem, device, uintptr(device))); err != nil {
		return DeviceInfo{}, err
	}
	attribute := func(which uintptr, unknown int) (value int) {
		if err == nil {
			value, err = d.deviceAttribute(device, which, unknown)
		}
		return value
	}
	info.ComputeMajor = attribute(abi.AttributeComputeMajor, 0)
	info.ComputeMinor = attribute(abi.AttributeComputeMinor, 0)
	info.Multiprocessors = attribute(abi.AttributeMultiprocessors, 0)
	info.NUMANode = attribute(abi.AttributeHostNUMANode, -1)
	info.ComputeMode = ComputeMode(attribute(abi.AttributeComputeMode, 0))
	info.Integrated = attribute(abi.AttributeIntegrated, 0) != 0
	info.MPS = attribute(abi.AttributeMPS, 0) != 0
	if err != nil {
		return DeviceInfo{}, err
	}
	return info, nil
}

// deviceAttribute returns unknown if the driver does not have the attribute. A driver
// that is older than the attribute calls it an invalid value.
func (d *Driver) deviceAttribute(device Device, which uintptr, unknown int) (int, error) {
	value, err := get[int32](d, abi.DeviceGetAttribute, device, which, uintptr(device))
	if errors.Is(err, ErrorNotSupported) || errors.Is(err, ErrorInvalidValue) {
		return unknown, nil
	}
	return int(value), err
}

// optional turns "not supported" into the zero value.
func optional[T any](value T, err error) (T, error) {
	if errors.Is(err, ErrorNotSupported) {
		var none T
		return none, nil
	}
	return value, err
}

func (d *Driver) deviceText(s abi.Symbol, device Device) (string, error) {
	buffer := new([256]byte)
	var pinner runtime.Pinner
	pinner.Pin(buffer)
	defer pinner.Unpin()
	err := d.call(s, device, uintptr(unsafe.Pointer(buffer)), uintptr(len(buffer)), uintptr(device))
	text, _, _ := bytes.Cut(buffer[:], []byte{0})
	return string(text), err
}

func (d *Driver) deviceUUID(device Device, name string) (string, error) {
	id, err := get[[16]byte](d, abi.DeviceGetUUID, device, uintptr(device))
	if err != nil {
		return "", err
	}
	// For a MIG instance, the older call gives the UUID of the whole card.
	kind := "GPU"
	card, err := get[[16]byte](d, abi.DeviceGetCardUUID, device, uintptr(device))
	if (err == nil && card != id) || strings.Contains(name, " MIG ") {
		kind = "MIG"
	}
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", kind, id[:4], id[4:6], id[6:8], id[8:10], id[10:]), nil
}

// DeviceCanAccessPeer reports whether device can address peer's memory.
func (d *Driver) DeviceCanAccessPeer(device, peer Device) (bool, error) {
	can, err := get[int32](d, abi.DeviceCanAccessPeer, device, uintptr(device), uintptr(peer))
	return can != 0, err
}
