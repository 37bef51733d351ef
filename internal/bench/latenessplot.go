package bench

import (
	"fmt"
	"math"
	"strings"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench/svg"
)

var modeColours = map[flags.Mode]string{
	flags.Auto: svg.Grey, flags.Spin: svg.Orange, flags.Yield: svg.Pink, flags.Block: svg.Blue, flags.Adaptive: svg.Green,
}

// LatenessPlot draws median lateness against CPU, in a panel for each workload.
func LatenessPlot(title string, results []Figures) string {
	p := svg.Plot{Title: title, Caption: "Median lateness against CPU, for each kernel length. Lower left is better."}
	decadesOf := func(result Figures) float64 { return math.Log10(max(result.MedianLate, 1)) }
	decades := 3 // of lateness, from 1 µs up
	for _, result := range results {
		decades = max(decades, int(math.Ceil(decadesOf(result))))
	}
	for decade := range decades + 1 {
		p.Levels = append(p.Levels, fmt.Sprintf("%.0f µs", math.Pow10(decade)))
	}
	for _, group := range byWorkload(results) {
		panel := svg.Panel{Title: strings.ReplaceAll(group[0].Workload, "us", "µs")}
		for _, result := range group {
			way, _ := MethodNamed(result.Way)
			panel.Points = append(panel.Points, svg.Point{
				Series: svg.Series{Name: result.Way, Colour: modeColours[way.Mode], Ring: way.InDriver},
				CPU:    result.CPU, Height: decadesOf(result) / float64(decades),
				Tooltip: fmt.Sprintf("%s: %.1f µs late, %.1f%% CPU", result.Way, result.MedianLate, result.CPU),
			})
		}
		p.Panels = append(p.Panels, panel)
	}
	return p.String()
}
