package pstext

import (
	"bytes"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/exporter"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/printable"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func FuzzPrometheusReadsAnyCommandLine(f *testing.F) {
	for _, word := range []string{"train.py", "\"} 1\nforged{a=\"", "\\", "\xff\x1b[2J\u202e", string(bytes.Repeat([]byte(`ä\`), 300))} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		totals := new(counters.Totals)
		totals.ByKind[counters.Stream] = counters.Waits{Count: 123456789, Asleep: 90 * time.Second}
		command, name := []string{"python", word}, printable.Text(word)
		snapshot := live.Snapshot{Saved: 0.9, Unseen: live.Unseen{Refused: 3, Hidden: true, Hint: "be root"}, Processes: []live.Process{
			{PID: 7, Owner: live.Owner{User: name, Job: name}, Command: command, State: counters.Sleeping, Saved: 0.9, Totals: totals, Devices: []counters.Device{{Mode: flags.Block}}},
			{PID: 8, Command: command, State: counters.Unwrapped},
		}}
		var text bytes.Buffer
		exporter.WriteSnapshot(&text, &snapshot, true)
		for _, problem := range Must(promlint.New(bytes.NewReader(text.Bytes())).Lint())(t) {
			t.Error(problem)
		}

		parser := expfmt.NewTextParser(model.LegacyValidation)
		families := Must(parser.TextToMetricFamilies(&text))(t)
		info, waits := families["cudactx_process_info"].GetMetric(), families["cudactx_process_waits_total"].GetMetric()
		Equal(t, "processes", len(info), 2)
		Equal(t, "the command", info[0].GetLabel()[1].GetValue(), printable.CommandLine(command, 200))
		Equal(t, "the mode", info[0].GetLabel()[2].GetValue(), "block")
		Equal(t, "the job", info[0].GetLabel()[4].GetValue(), name)
		Equal(t, "refused", families["cudactx_refused_processes"].GetMetric()[0].GetGauge().GetValue(), 3)
		Equal(t, "series of waits, which only one process has", len(waits), int(counters.Kinds))
		Equal(t, "waits", waits[0].GetCounter().GetValue(), 123456789)
		Equal(t, "sleeping", families["cudactx_process_state"].GetMetric()[0].GetGauge().GetValue(), 1)
		Equal(t, "cores saved", families["cudactx_saved_cores"].GetMetric()[0].GetGauge().GetValue(), 0.9)
	})
}
