package main

// This file holds the advice that ps gives about a process.

import (
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// advice says what to do about a process's state, or "". The state's own sentence supposes a job in the
// default mode that can be switched; the cases here are those in which that would be the wrong advice.
func advice(p live.Process) string {
	switchable := slices.ContainsFunc(p.Devices, counters.Device.Switchable)
	switchedToSpin := slices.ContainsFunc(p.Devices, func(d counters.Device) bool { return d.Switchable() && d.Mode == flags.Spin })
	startedToSpin := slices.ContainsFunc(p.Devices, func(d counters.Device) bool { return !d.Switchable() })
	const queries = "It loops around cuStreamQuery or cuEventQuery by itself"
	switch {
	case p.Cause != "":
		return p.Cause
	case p.State == counters.Spinning && switchedToSpin:
		return `It has been switched to spin; "cudactx set --sync adaptive" lets its waits sleep again.`
	case p.State == counters.Spinning && startedToSpin:
		return `It was started in a mode that leaves its waits to the driver, which polls; start it with "cudactx run --sync adaptive".`
	case p.State == counters.Spinning && counters.ModeText(p.Devices) == flags.Adaptive.String():
		return `Its waits are short or hard to predict, so adaptive polls through them to keep its speed; "cudactx set --sync block" would trade some speed for the core.`
	case p.State == counters.Polling && !switchable:
		return queries + `, and cannot be switched; start it with "cudactx run --sync adaptive --queries sleep".`
	case p.State == counters.Polling && switchedToSpin:
		return queries + `, and has been switched to spin; "cudactx set --sync adaptive --queries sleep" lets such a loop sleep.`
	case p.State == counters.Polling && p.Queries == counters.QueriesSleep:
		return queries + ", and though its queries may sleep, its waits are short or hard to predict, or it does more than query; only a change in that code helps."
	case p.State.NeedsAction():
		return p.State.Sentence()
	default:
		return ""
	}
}

// hotAdvice names the setting that may stop a process's hot threads.
func hotAdvice(suspect live.Suspect) string {
	switch suspect {
	case live.NCCL:
		return "NCCL's proxy thread spins during transfers, and has no switch."
	case live.VLLM:
		return "If that is vLLM's queue, set VLLM_SLEEP_WHEN_IDLE=1."
	case live.SGLang:
		return "If that is SGLang's idle scheduler, give it --sleep-on-idle."
	case live.ONNXRuntime:
		return "If that is ONNX Runtime's pool, set the session entries session.intra_op.allow_spinning and session.inter_op.allow_spinning to 0."
	case live.OpenMP:
		return "If that is OpenMP's pool, set OMP_WAIT_POLICY=passive."
	default:
		return `If that is a loop that only waits, see the switches under "Loops outside CUDA" in docs/metrics.md.`
	}
}
