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

var exitCodeEntries = []entry{
	{"0", "The command succeeded."},
	{"1", "Something failed, the time ran out, or output was lost."},
	{"2", "The command line or the policy is wrong."},
	{"3", "This machine has no driver or no GPU."},
	{"126", `The program of "run" or "oci" cannot be run. Once it runs, the exit code is its own.`},
	{"127", "That program was not found."},
	{"130", "The command was interrupted."},
}

// exitError is an error with an exit code that does not follow from its kind.
type exitError struct {
	error
	code exitCode
}

func (e exitError) Unwrap() error { return e.error }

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

// usageError is an error of the kind "usage": the user has asked for something that cannot be done.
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

func exitCodeOf(err error) exitCode {
	var explicit exitError
	if errors.As(err, &explicit) {
		return explicit.code
	}
	switch kindOf(err) {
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
