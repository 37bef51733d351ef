package main

import (
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAdviceNamesAStepThatWouldWork(t *testing.T) {
	for _, c := range []struct {
		state     counters.State
		own, mode flags.Mode
		queries   counters.Queries
		want      string
	}{
		{counters.Spinning, flags.Block, flags.Spin, 0, "set --sync adaptive"},
		{counters.Spinning, flags.Yield, flags.Yield, 0, "run --sync adaptive"},
		{counters.Spinning, flags.Adaptive, flags.Adaptive, 0, "set --sync block"},
		{counters.Polling, flags.Adaptive, flags.Adaptive, counters.QueriesSpin, counters.Polling.Sentence()},
		{counters.Polling, flags.Keep, flags.Keep, counters.QueriesSpin, "run --sync adaptive --queries sleep"},
		{counters.Polling, flags.Adaptive, flags.Spin, counters.QueriesSleep, "set --sync adaptive --queries sleep"},
		{counters.Polling, flags.Adaptive, flags.Adaptive, counters.QueriesSleep, "a change in that code"},
		{counters.Unwrapped, 0, 0, 0, "cudactx run"},
		{counters.Bypassed, 0, 0, 0, "LD_PRELOAD"},
		{counters.FlagOnly, flags.Adaptive, flags.Adaptive, 0, "could not redirect"},
	} {
		WantText(t, advice(live.Process{State: c.state, Queries: c.queries, Devices: []counters.Device{{Own: c.own, Mode: c.mode}}}), c.want)
	}
	for _, state := range []counters.State{counters.Sleeping, counters.Idle} {
		Equal(t, "the advice for the state "+string(state), advice(live.Process{State: state}), "")
	}
	Equal(t, "the advice where the cause is known", advice(live.Process{State: counters.Unwrapped, Cause: "It is off."}), "It is off.")
}

func TestHotAdviceNamesTheSuspectsSwitch(t *testing.T) {
	WantText(t, hotAdvice(live.OpenMP), "OMP_WAIT_POLICY=passive")
	WantText(t, hotAdvice(live.NoSuspect), "Loops outside CUDA")
}
