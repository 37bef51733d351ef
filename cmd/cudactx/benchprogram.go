package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/launch"
)

// benchProgram is "bench -- PROGRAM". It reports the turns that were completed.
func (c *benchCommand) benchProgram(ctx context.Context, in *invocation) error {
	driver, err := launch.FindDriver()
	if err != nil {
		return err
	}
	loaded, err := cuda.LoadLibrary(driver.Path)
	if err != nil {
		return err
	}
	in.report.Driver = describeDriver(loaded)
	if driver.Shim != nil {
		return usageErrorf("under \"cudactx run\" no program is untouched; start bench without it")
	}
	program := bench.Program{Words: in.operands, Environ: launch.EnvironWithoutPolicy(), DriverPath: driver.Path}
	turns, err := c.takeTurns(ctx, in, program)
	if len(turns) == 0 {
		return err
	}
	p := describeProgram(in.operands, turns)
	in.report.Program, in.report.Recommendation = p, recommendSetup(p)
	if c.svg != "" {
		err = errors.Join(err, os.WriteFile(c.svg, []byte(plotProgram(p)), 0o666))
	}
	return err
}

// turn is one run in each setup.
type turn [len(bench.Setups)]bench.ProgramRun

func (c *benchCommand) takeTurns(ctx context.Context, in *invocation, program bench.Program) (turns []turn, err error) {
	defer in.progress("")
	for i := range c.runs {
		var runs turn
		for j, setup := range bench.SetupsInOrder(i) {
			in.progress(fmt.Sprintf("[%d/%d] %s", i*len(runs)+j+1, c.runs*len(runs), setup))
			if runs[setup], err = program.Run(ctx, setup); err != nil {
				return turns, err
			}
		}
		turns = append(turns, runs)
	}
	return turns, nil
}

func describeProgram(words []string, turns []turn) *programReport {
	p := &programReport{Command: words, Runs: len(turns)}
	for _, setup := range bench.Setups {
		var wall, cpu []float64
		for _, runs := range turns {
			wall, cpu = append(wall, runs[setup].Wall.Seconds()), append(cpu, runs[setup].CPU.Seconds())
			p.Intercepted = p.Intercepted || runs[setup].Intercepted
		}
		p.Setups = append(p.Setups, setupReport{setup.String(), spreadOf(wall), spreadOf(cpu)})
	}
	return p
}

func spreadOf(seconds []float64) spread {
	slices.Sort(seconds)
	n := len(seconds)
	toMicroseconds := func(x float64) float64 { return math.Round(1e6*x) / 1e6 }
	return spread{toMicroseconds((seconds[(n-1)/2] + seconds[n/2]) / 2), toMicroseconds(seconds[0]), toMicroseconds(seconds[n-1])}
}

func (s spread) String() string {
	return fmt.Sprintf("%.3f s (%.3f to %.3f)", s.Median, s.Least, s.Most)
}

func (p *programReport) speeds() (s bench.Speeds) {
	const maxName = 24 // what fits above a panel
	s.Program = fmt.Sprintf("%.*s", maxName, plain(filepath.Base(p.Command[0])))
	for i, setup := range p.Setups {
		s.Speed[i], s.CPU[i] = 100*p.Setups[bench.Untouched].Wall.Median/setup.Wall.Median, 100*setup.CPU.Median/setup.Wall.Median
	}
	return s
}

// commandLine quotes the words that a reader could not otherwise tell apart.
func (p *programReport) commandLine() string {
	words := slices.Clone(p.Command)
	for i, word := range words {
		if word == "" || word != plain(word) || strings.ContainsAny(word, ` "`) {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func plotProgram(p *programReport) string {
	return bench.SpeedPlot(fmt.Sprintf("%.90s", p.commandLine()), []bench.Speeds{p.speeds()})
}

func printProgram(out io.Writer, r *report) {
	p, speeds := r.Program, r.Program.speeds()
	fmt.Fprintf(out, "Program: %s\nRuns in each setup: %d\n", p.commandLine(), p.Runs)
	rows := []string{"SETUP\tWALL TIME\tCPU TIME\tSPEED\tCPU"}
	for i, setup := range p.Setups {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%5.1f%%\t%5.1f%%", setup.Name, setup.Wall, setup.CPU, speeds.Speed[i], speeds.CPU[i]))
	}
	printTable(out, rows)
	fmt.Fprintln(out, "\nTimes are the median, and the least to the most, from the program's start to its end.\n\n"+r.Recommendation)
}
