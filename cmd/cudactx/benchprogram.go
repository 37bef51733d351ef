package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/printable"
)

type benchProgramOptions struct {
	json  bool
	runs  int
	svg   string
	words []string // the program and its arguments
}

func newBenchProgramCommand(w world) *cobra.Command {
	var opts benchProgramOptions
	cmd := &cobra.Command{
		Use:   "program [flags] -- PROGRAM [ARG...]",
		Short: "Measure what run does for a program",
		Long: `This times a program in three setups, in turns: untouched, with the driver's blocking flag alone, and under "cudactx run". ` +
			`Times include its start-up. A difference counts only if the ranges of three or more runs do not overlap. ` +
			`The program gets no input, and its output is shown only if it fails.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return syntaxErrorf("name a program, as in: cudactx bench program -- python train.py")
			}
			if cmd.ArgsLenAtDash() != 0 {
				return noProgram(cmd, args)
			}
			return nil
		},
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.words = args
			return w.runAndReport(cmd.Context(), benchName, reportOptions{json: opts.json}, opts.run, printProgram)
		},
	}
	addFlags(cmd,
		// With five runs, two equal setups come out wholly apart less than once in a hundred times.
		valueFlag{name: "runs", placeholder: "N", defaultValue: "5", usage: "Run each setup this many times.", parse: storeCount(&opts.runs)},
		svgFlag(&opts.svg, "Plot speed against CPU."),
	)
	addJSONFlag(cmd, &opts.json)
	return cmd
}

// run reports the turns that were completed, also if it is interrupted.
func (opts *benchProgramOptions) run(ctx context.Context, in *invocation) error {
	if err := checkSVGFile(opts.svg); err != nil {
		return err
	}
	if _, err := launch.FindShim(); err != nil { // fail now, and not after the untouched run
		return err
	}
	program := bench.Program{Words: opts.words, Environ: launch.EnvironWithoutPolicy()}
	started := 0
	comparison, err := program.Compare(ctx, opts.runs, func(setup bench.Setup) {
		started++
		in.progress(fmt.Sprintf("[%d/%d] %s", started, opts.runs*len(bench.Setups), setup))
	})
	in.progress("")
	if comparison == nil {
		return err
	}
	in.report.Program, in.report.Recommendation = comparison, comparison.Recommend()
	if opts.svg != "" {
		err = errors.Join(err, os.WriteFile(opts.svg, []byte(comparison.Plot()), 0o666))
	}
	return err
}

func printProgram(out io.Writer, r *report) {
	if r.Program == nil {
		return
	}
	p, speeds := r.Program, r.Program.Speeds()
	fmt.Fprintf(out, "Program: %s\nRuns in each setup: %d\n", printable.CommandLine(p.Command, math.MaxInt), p.Runs)
	rows := []string{"SETUP\tWALL TIME\tCPU TIME\tSPEED\tCPU"}
	for i, setup := range p.Setups {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%5.1f%%\t%5.1f%%", setup.Name, setup.Wall, setup.CPU, speeds.Speed[i], speeds.CPU[i]))
	}
	printTable(out, rows)
	fmt.Fprintln(out, "\nTimes are the median, and the least to the most, from the program's start to its end.\n\n"+r.Recommendation)
}
