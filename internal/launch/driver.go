package launch

import (
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// Driver is the driver that a program would load if this process started it now.
type Driver struct {
	// Path is what a copy of the shim should name.
	Path string
	// Shim is the one that stands in front of it already, or nil.
	Shim *control.Shim
}

// FindDriver finds the driver, and does not start it.
func FindDriver() (Driver, error) {
	if !shim.Supported {
		return Driver{}, shim.ErrUnsupported
	}
	driver, err := cuda.Load()
	if err != nil {
		return Driver{}, err
	}
	return Driver{driver.Path(), control.In(driver)}, nil
}
