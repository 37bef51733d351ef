package intercept

import (
	"context"
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
)

// Environ returns this process's environment, changed so that a child started with it gets the
// shim and the policy, as under "cudactx run --sync POLICY":
//
//	cmd.Env, err = intercept.Environ(policy)
//
// CUDACTX_SYNC beats the policy. If both are empty, the child gets the modes that this process
// inherited, or else the default. With CUDACTX_DISABLE set, it gets no shim.
//
// The shim's files are written into CUDACTX_CACHE or the user's cache. Only a policy with selectors
// starts the driver, in this process, to find the devices. They keep their modes in a child that
// sees fewer of them.
//
// After an error the environment is nil, with which os/exec starts the child untouched. On
// platforms other than linux/amd64 and linux/arm64 the error is [errors.ErrUnsupported].
func Environ(policy flags.Policy) ([]string, error) {
	listDevices := func() ([]flags.Device, error) { return launch.Devices(context.Background()) }
	environ, err := launch.Options{Policy: policy, ListDevices: listDevices}.Environ()
	if errors.Is(err, launch.ErrDisabled) {
		return launch.Untouched(), nil
	} else if err != nil {
		return nil, fmt.Errorf("cudactx: intercept: %w", err)
	}
	return environ, nil
}
