//go:build !linux

package node

import (
	"context"

	"github.com/cudactx/cudactx/internal/shim"
)

// CheckRights returns [shim.ErrUnsupported].
func CheckRights() error { return shim.ErrUnsupported }

// On returns [shim.ErrUnsupported].
func On(context.Context, shim.Settings, string) (Status, error) { return Status{}, shim.ErrUnsupported }

// Off returns [shim.ErrUnsupported].
func Off() error { return shim.ErrUnsupported }

// Read returns [shim.ErrUnsupported].
func Read(context.Context) (Status, error) { return Status{}, shim.ErrUnsupported }
