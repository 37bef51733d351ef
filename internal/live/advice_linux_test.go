package live

import (
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAdviceIsACureThatWouldWork(t *testing.T) {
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
	} {
		WantText(t, advice(&Process{State: c.state, Queries: c.queries, Devices: []counters.Device{{Own: c.own, Mode: c.mode}}}), c.want)
	}
}
