package bench

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/cudactx/cudactx/internal/printable"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Comparison is how a program did in each setup. It is a part of the command's JSON, so do not
// rename or remove these fields.
type Comparison struct {
	Command     []string `json:"command"`
	Runs        int      `json:"runs"`
	Intercepted bool     `json:"intercepted"`
	// State is the state of the runs in the setup UnderShim, or "" if no process used CUDA through the shim.
	State  counters.State `json:"state,omitempty"`
	Setups []SetupTimes   `json:"setups"` // in the order of Setups
}

// SetupTimes is what the runs in one setup took.
type SetupTimes struct {
	Name string `json:"name"`
	Wall Spread `json:"wall_seconds"`
	CPU  Spread `json:"cpu_seconds"`
}

// Spread sums up the seconds that several runs took.
type Spread struct {
	Median float64 `json:"median"`
	Least  float64 `json:"least"`
	Most   float64 `json:"most"`
}

// turn is one run in each setup.
type turn [len(Setups)]ProgramRun

// Compare runs the program so many times in each setup, in turns, and calls starting before
// each run. After an error it returns the turns that were completed, or nil for none.
func (p Program) Compare(ctx context.Context, runs int, starting func(Setup)) (*Comparison, error) {
	var turns []turn
	for i := range runs {
		var current turn
		for _, setup := range SetupsInOrder(i) {
			starting(setup)
			run, err := p.Run(ctx, setup)
			if err != nil {
				return p.sumUp(turns), err
			}
			current[setup] = run
		}
		turns = append(turns, current)
	}
	return p.sumUp(turns), nil
}

func (p Program) sumUp(turns []turn) *Comparison {
	if len(turns) == 0 {
		return nil
	}
	c := &Comparison{Command: p.Words, Runs: len(turns)}
	for _, setup := range Setups {
		var wall, cpu []float64
		for _, runs := range turns {
			wall, cpu = append(wall, runs[setup].Wall.Seconds()), append(cpu, runs[setup].CPU.Seconds())
		}
		c.Setups = append(c.Setups, SetupTimes{setup.String(), spreadOf(wall), spreadOf(cpu)})
	}
	var all ProgramRun
	for _, runs := range turns {
		run := runs[UnderShim]
		all.Wall, all.CPU, all.Counts = all.Wall+run.Wall, all.CPU+run.CPU, all.Counts.Plus(run.Counts)
	}
	c.Intercepted = all.Counts.Totals.All().Count > 0 && !all.Counts.FlagOnly
	if all.Counts.Processes > 0 {
		c.State = all.Counts.State(all.Wall, all.CPU)
	}
	return c
}

func spreadOf(seconds []float64) Spread {
	slices.Sort(seconds)
	n := len(seconds)
	toMicroseconds := func(x float64) float64 { return math.Round(1e6*x) / 1e6 }
	return Spread{toMicroseconds((seconds[(n-1)/2] + seconds[n/2]) / 2), toMicroseconds(seconds[0]), toMicroseconds(seconds[n-1])}
}

func (s Spread) String() string {
	return fmt.Sprintf("%.3f s (%.3f to %.3f)", s.Median, s.Least, s.Most)
}

// Speeds returns each setup's median speed and CPU.
func (c *Comparison) Speeds() (s Speeds) {
	const maxName = 24 // what fits above a panel
	s.Program = fmt.Sprintf("%.*s", maxName, printable.Text(filepath.Base(c.Command[0])))
	for i, setup := range c.Setups {
		s.Speed[i], s.CPU[i] = 100*c.Setups[Untouched].Wall.Median/setup.Wall.Median, 100*setup.CPU.Median/setup.Wall.Median
	}
	return s
}

// Plot draws the setups' speed against their CPU.
func (c *Comparison) Plot() string {
	const maxTitle = 90
	return SpeedPlot(printable.CommandLine(c.Command, maxTitle), []Speeds{c.Speeds()})
}
