package main

import (
	"context"
	"errors"
	"io/fs"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
)

type exitCode int

const (
	exitOK          exitCode = 0
	exitFailed      exitCode = 1
	exitUsage       exitCode = 2
	exitNoGPU       exitCode = 3
	exitInterrupted exitCode = 130
)

type errorKind string

const (
	kindNoDriver    errorKind = "no_driver"
	kindNoDevice    errorKind = "no_device"
	kindBroken      errorKind = "driver_broken"
	kindUnavailable errorKind = "device_unavailable"
	kindRestart     errorKind = "restart_needed"
	kindTimeout     errorKind = "timeout"
	kindInterrupted errorKind = "interrupted"
	kindUsage       errorKind = "usage"
	kindFailed      errorKind = "failed"
)

func describeError(err error) *errorReport {
	if err == nil {
		return nil
	}
	var code cuda.Result
	errors.As(err, &code)
	return &errorReport{Kind: kindOf(err), Code: uint32(code), Message: err.Error()}
}

func kindOf(err error) errorKind {
	for _, known := range []struct {
		err  error
		kind errorKind
	}{
		{context.Canceled, kindInterrupted},
		{cuda.ErrRestartNeeded, kindRestart},
		{cuda.ErrDriverBroken, kindBroken},
		{cuda.ErrDeviceUnavailable, kindUnavailable},
		{context.DeadlineExceeded, kindTimeout},
		{cuda.ErrNoDriver, kindNoDriver},
		{cuda.ErrNoDevice, kindNoDevice},
	} {
		if errors.Is(err, known.err) {
			return known.kind
		}
	}
	if errors.As(err, new(*cudactx.DeviceError)) || errors.As(err, new(cuda.Result)) || errors.As(err, new(*fs.PathError)) {
		return kindFailed
	}
	return kindUsage // all that is left is a policy or selector that does not fit
}

func (k errorKind) exitCode() exitCode {
	switch k {
	case kindNoDriver, kindNoDevice:
		return exitNoGPU
	case kindUsage:
		return exitUsage
	case kindInterrupted:
		return exitInterrupted
	default:
		return exitFailed
	}
}
