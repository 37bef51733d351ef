// Package shim holds the shim: a small C library that joins the CUDA driver which a program has
// loaded, gives every context its device's mode, and sleeps where the driver would spin. A second,
// tiny library, the first stage, is preloaded into programs, and loads the shim when a driver starts.
//
// Their source is in native, and the built libraries in lib. They are the same for every user,
// policy and driver; the [Settings] travel beside them.
package shim

//go:generate go run ./generate

import (
	"errors"
	"fmt"
)

// ErrUnsupported is returned where there is no shim.
var ErrUnsupported = fmt.Errorf("the shim is built for linux/amd64 and linux/arm64 alone, and needs a build that can load the driver: %w", errors.ErrUnsupported)
