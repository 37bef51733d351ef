// Package intercept puts the shim into this process or a child, whatever the modes are. The shim
// is a small C library that joins the CUDA driver, and makes the waits of C libraries, such as the
// CUDA runtime and cuBLAS, sleep. A manager loads it by itself when a device is to be adaptive.
package intercept

import (
	"fmt"

	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/control"
)

// Install loads the shim from memory. From then on every context, also one that a library
// creates for itself, has the mode that the managers give its device, and under block and
// adaptive the shim does the libraries' waiting. A device that no manager gives a mode is left alone.
//
// The shim joins the driver that is loaded, or else the one that comes, so Install works at
// any time, and also where there is no driver or only the simulator. It is best called before a
// library starts CUDA; see cudactx.ShimStatus. It loads no driver, cannot be undone, and is harmless
// when repeated or under "cudactx run". With CUDACTX_DISABLE=1 it does nothing.
//
// On platforms other than linux/amd64 and linux/arm64 the error is [errors.ErrUnsupported].
func Install() error {
	if shim.Disabled() {
		return nil
	}
	if err := shim.Load(); err != nil {
		return fmt.Errorf("cudactx: intercept: %w", err)
	}
	control.CatchUp()
	return nil
}
