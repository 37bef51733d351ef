package cudatest

import (
	"encoding/hex"
	"strings"
	"time"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
)

type device struct {
	Device
	primaryContext
	ordinal int
	queues  []*hardwareQueue
}

func (s *Sim) newDevice(ordinal int, spec Device) *device {
	d := &device{Device: spec, ordinal: ordinal}
	d.handle = s.register(&object{kind: contextObject, device: d})
	d.retimed, d.hostFuncs = make(chan struct{}), map[*time.Timer]backlog{}
	d.queues = make([]*hardwareQueue, queueCount())
	d.clear()
	return d
}

func (s *Sim) deviceAt(arg uintptr) *device {
	if ordinal := int(int32(arg)); 0 <= ordinal && ordinal < len(s.devices) {
		return s.devices[ordinal]
	}
	return nil
}

func (c call) init() cuda.Result {
	if len(c.devices) == 0 {
		return cuda.ErrorNoDevice
	}
	c.initialized = true
	return ok
}

func (c call) getVersion() cuda.Result    { return put(c.args[0], c.version) }
func (c call) deviceCount() cuda.Result   { return put(c.args[0], int32(len(c.devices))) }
func (c call) deviceGet() cuda.Result     { return put(c.args[0], int32(c.device.ordinal)) }
func (c call) deviceMemory() cuda.Result  { return put(c.args[0], c.device.MemoryBytes) }
func (c call) deviceName() cuda.Result    { return c.putText(c.device.Name) }
func (c call) deviceAddress() cuda.Result { return c.putText(c.device.PCIAddress) }
func (c call) deviceUUID() cuda.Result    { return put(c.args[0], c.device.uuid()) }

func (c call) cardUUID() cuda.Result {
	if strings.HasPrefix(c.device.UUID, "MIG-") {
		var card [16]byte
		copy(card[:], c.device.PCIAddress)
		return put(c.args[0], card)
	}
	return c.deviceUUID()
}

func (d *device) uuid() (id [16]byte) {
	_, digits, _ := strings.Cut(d.UUID, "-")
	decoded, _ := hex.DecodeString(strings.ReplaceAll(digits, "-", "")) // a short UUID ends in zeros
	copy(id[:], decoded)
	return id
}

func (c call) putText(text string) cuda.Result {
	size := int(int32(c.args[1]))
	if c.args[0] == 0 || size < 1 {
		return cuda.ErrorInvalidValue
	}
	buffer := unsafe.Slice(abi.At[byte](c.args[0]), size)
	buffer[copy(buffer[:size-1], text)] = 0
	return ok
}

func (c call) deviceAttribute() cuda.Result {
	switch c.args[1] {
	case abi.AttributeIntegrated:
		return putBool(c.args[0], c.device.Integrated)
	case abi.AttributeMPS:
		if c.version < 12030 {
			return cuda.ErrorInvalidValue
		}
		return putBool(c.args[0], c.device.MPS)
	case abi.AttributeHostNUMANode:
		if c.version < 12020 {
			return cuda.ErrorInvalidValue
		}
		return put(c.args[0], int32(c.device.NUMANode))
	case abi.AttributeMultiprocessors:
		return put(c.args[0], int32(c.device.Multiprocessors))
	case abi.AttributeComputeMode:
		return put(c.args[0], c.device.ComputeMode)
	case abi.AttributeComputeMajor:
		return put(c.args[0], int32(c.device.ComputeMajor))
	case abi.AttributeComputeMinor:
		return put(c.args[0], int32(c.device.ComputeMinor))
	default:
		return cuda.ErrorInvalidValue
	}
}

func (c call) canAccessPeer() cuda.Result {
	peer := c.deviceAt(c.args[2])
	if peer == nil {
		return cuda.ErrorInvalidDevice
	}
	return putBool(c.args[0], c.device.reaches(peer))
}

func (d *device) reaches(peer *device) bool {
	return d != peer && d.PeerGroup != 0 && d.PeerGroup == peer.PeerGroup
}

func putBool(arg uintptr, value bool) cuda.Result {
	if value {
		return put(arg, int32(1))
	}
	return put(arg, int32(0))
}
