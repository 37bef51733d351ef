package bench

import (
	"fmt"
	"math"

	"github.com/cudactx/cudactx/internal/bench/svg"
)

// Speeds is how a program did in each setup, in percent: its speed as a share of the
// untouched program's, and its CPU as a share of one core.
type Speeds struct {
	Program    string
	Speed, CPU [len(Setups)]float64
}

// SpeedPlot draws speed against CPU, in a panel for each program.
func SpeedPlot(title string, programs []Speeds) string {
	series := [...]svg.Series{
		Untouched: {Name: "untouched", Colour: svg.Orange},
		FlagAlone: {Name: "the driver's blocking flag", Colour: svg.Blue, Ring: true},
		UnderShim: {Name: "cudactx run", Colour: svg.Green},
	}
	const levels, round, noise = 4, 20, 1
	bottom, top := 80.0, 100.0
	for _, program := range programs {
		for _, speed := range program.Speed {
			bottom, top = min(bottom, round*math.Floor(speed/round)), max(top, round*math.Ceil((speed-noise)/round))
		}
	}
	p := svg.Plot{Title: title, Caption: "Speed, as a share of the untouched program's, against CPU. Upper left is better."}
	for level := range levels + 1 {
		p.Levels = append(p.Levels, fmt.Sprintf("%.0f%%", bottom+(top-bottom)*float64(level)/levels))
	}
	for _, program := range programs {
		panel := svg.Panel{Title: program.Program}
		for _, setup := range Setups {
			speed, cpu := program.Speed[setup], program.CPU[setup]
			panel.Points = append(panel.Points, svg.Point{
				Series: series[setup], CPU: cpu, Height: (speed - bottom) / (top - bottom),
				Tooltip: fmt.Sprintf("%s: %.1f%% of the speed, %.1f%% CPU", series[setup].Name, speed, cpu),
			})
		}
		p.Panels = append(p.Panels, panel)
	}
	return p.String()
}
