package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

var redraw = flag.Bool("redraw", false, "draw docs/programs.svg from the table in docs/performance.md")

func TestTheManualsPlotShowsItsTable(t *testing.T) {
	const page, plot = "../../docs/performance.md", "../../docs/programs.svg"
	read := func(name string) string { return strings.ReplaceAll(string(Must(os.ReadFile(name))(t)), "\r", "") }
	var programs []Speeds
	for _, c := range []struct{ title, row string }{
		{"llama.cpp, decoding", "llama.cpp, decoding"},
		{"ResNet-50, batch 1", "ResNet-50 inference as a graph, batch 1"},
		{"ResNet-50, training", "ResNet-50 training, batch 128"},
		{"BERT, inference", "BERT-base inference, batch 64, 128 to 512 tokens"},
		{"GPT-2, generate()", "GPT-2, eager `generate()`"},
	} {
		_, cells, found := strings.Cut(read(page), "| "+c.row+" | ")
		Equal(t, "there is a row for "+c.row, found, true)
		s := Speeds{Program: c.title}
		s.Speed[Untouched], s.CPU[Untouched] = 100, 100
		var underBlock float64 // which the plot leaves out
		Must(fmt.Sscanf(cells, "%f%%, %f%% | %f%%, %f%% | %f%%, %f%% |",
			&s.Speed[FlagAlone], &s.CPU[FlagAlone], &underBlock, &underBlock, &s.Speed[UnderShim], &s.CPU[UnderShim]))(t)
		programs = append(programs, s)
	}
	drawn := SpeedPlot("Unmodified programs on an H100", programs)
	if *redraw {
		Check(t, os.WriteFile(plot, []byte(drawn), 0o600))
	}
	Equal(t, "the plot (run this test with -redraw to update it)", read(plot), drawn)
}
