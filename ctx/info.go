package cudactx

import (
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
)

// Info describes the context's device, as [Open] or the latest [Manager.Status] read it.
// It makes no driver call, and works after Release too.
func (c *Context) Info() cuda.DeviceInfo { return c.device.Info() }

// Driver returns the driver that the context belongs to. It outlives the context.
func (c *Context) Driver() *cuda.Driver { return c.manager.Driver() }

// Memory returns the free and the total bytes of the device's memory. Other processes take
// from the same memory, so an allocation of the free bytes can still fail.
func (c *Context) Memory() (free, total uint64, err error) {
	getInfo, err := c.Driver().Func("cuMemGetInfo_v2")
	if err != nil {
		return 0, 0, c.device.wrap(err)
	}
	if err := c.Do(func() error {
		return c.device.wrap(getInfo.Call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total))))
	}); err != nil {
		return 0, 0, err
	}
	return free, total, nil
}
