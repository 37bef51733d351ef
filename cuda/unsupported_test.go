package cuda_test

import (
	"testing"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/cuda/internal/abi"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// refusing returns a started driver that exports the named function, and answers 801 from it.
func refusing(t *testing.T, refused string) *cuda.Driver {
	simulated := (*abi.Library)(cudatest.New(cudatest.Server(1)).Driver())
	d := (*cuda.Driver)(Must(abi.Bind("simulator", func(name string) abi.Func {
		if name == refused {
			return abi.Func{Simulated: func([]uintptr) uint32 { return uint32(cuda.ErrorNotSupported) }}
		}
		return simulated.LookUp(name)
	}))(t))
	Check(t, d.Init())
	return d
}

func TestIdentityDoesWithoutUnsupportedCalls(t *testing.T) {
	for refused, lose := range map[string]func(*cuda.DeviceInfo){
		"cuDeviceGetUuid_v2":   func(*cuda.DeviceInfo) {},
		"cuDeviceGetUuid":      func(*cuda.DeviceInfo) {},
		"cuDeviceGetPCIBusId":  func(info *cuda.DeviceInfo) { info.PCIAddress = "" },
		"cuDeviceTotalMem_v2":  func(info *cuda.DeviceInfo) { info.MemoryBytes = 0 },
		"cuDeviceGetAttribute": func(info *cuda.DeviceInfo) { info.ComputeMajor, info.Multiprocessors, info.NUMANode = 0, 0, -1 },
	} {
		want := cudatest.Server(1).Devices[0].DeviceInfo
		lose(&want)
		Equal(t, "without "+refused, Must(refusing(t, refused).DeviceInfo(0))(t), want)
	}
	WantError(t, ErrorOf(refusing(t, "cuDeviceGetName").DeviceInfo(0)), cuda.ErrorNotSupported)
}

func TestOlderCallStandsInForAnUnsupportedOne(t *testing.T) {
	d := refusing(t, "cuDevicePrimaryCtxSetFlags_v2")
	Check(t, d.PrimaryCtxSetFlags(0, 4))
	Must(d.PrimaryCtxRetain(0))(t)
	WantError(t, d.PrimaryCtxSetFlags(0, 1), cuda.ErrorPrimaryContextActive) // as on a driver that lacks it
}
