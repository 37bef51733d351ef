package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

type exitCode int

const (
	exitOK          exitCode = 0
	exitFailed      exitCode = 1
	exitUsage       exitCode = 2
	exitNoGPU       exitCode = 3
	exitCannotRun   exitCode = 126
	exitNotFound    exitCode = 127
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

// usageError is a mistake in the command line that shows only once the command runs.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func describeError(err error) *errorReport {
	if err == nil {
		return nil
	}
	var code cuda.Result
	errors.As(err, &code)
	return &errorReport{Kind: kindOf(err), Code: uint32(code), HardwareFault: errors.Is(err, cuda.ErrHardwareFault), Message: summarize(err)}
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
	if errors.As(err, new(usageError)) || errors.As(err, new(*flags.PolicyError)) {
		return kindUsage
	}
	return kindFailed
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

// fail prints an error, and returns its exit code.
func (w world) fail(err error) exitCode {
	printError(w.stderr, err)
	return kindOf(err).exitCode()
}
