package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/printable"
)

// benchProgram is "bench -- PROGRAM". It reports the turns that were completed.
func (c *benchCommand) benchProgram(ctx context.Context, in *invocation) error {
	if _, err := launch.FindShim(); err != nil { // better to hear of that now than after the untouched run
		return err
	}
	program := bench.Program{Words: in.operands, Environ: launch.EnvironWithoutPolicy()}
	started := 0
	comparison, err := program.Compare(ctx, c.runs, func(setup bench.Setup) {
		started++
		in.progress(fmt.Sprintf("[%d/%d] %s", started, c.runs*len(bench.Setups), setup))
	})
	in.progress("")
	if comparison == nil {
		return err
	}
	in.report.Program, in.report.Recommendation = comparison, comparison.Recommend()
	if c.svg != "" {
		err = errors.Join(err, os.WriteFile(c.svg, []byte(comparison.Plot()), 0o666))
	}
	return err
}

func printProgram(out io.Writer, r *report) {
	p, speeds := r.Program, r.Program.Speeds()
	fmt.Fprintf(out, "Program: %s\nRuns in each setup: %d\n", printable.CommandLine(p.Command, math.MaxInt), p.Runs)
	rows := []string{"SETUP\tWALL TIME\tCPU TIME\tSPEED\tCPU"}
	for i, setup := range p.Setups {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%5.1f%%\t%5.1f%%", setup.Name, setup.Wall, setup.CPU, speeds.Speed[i], speeds.CPU[i]))
	}
	printTable(out, rows)
	fmt.Fprintln(out, "\nTimes are the median, and the least to the most, from the program's start to its end.\n\n"+r.Recommendation)
}
