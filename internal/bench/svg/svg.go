// Package svg draws the command's plots: rows of small panels with CPU across.
package svg

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// Colours that stay apart under colour blindness.
const (
	Grey   = "#777777"
	Orange = "#d55e00"
	Pink   = "#cc79a7"
	Blue   = "#0072b2"
	Green  = "#009e73"
)

const (
	panelWidth, panelHeight = 148.0, 170.0
	panelGap, rowGap        = 22.0, 76.0
	marginLeft, marginTop   = 72.0, 112.0
	panelsPerRow            = 5
	plotWidth               = marginLeft + panelsPerRow*(panelWidth+panelGap)
)

// Series is one way of waiting. A ring and a dot stay visible when they coincide.
type Series struct {
	Name, Colour string
	Ring         bool
}

// Point is a measurement.
type Point struct {
	Series  Series
	CPU     float64 // in percent of one core
	Height  float64 // from 0 to 1
	Tooltip string
}

// Panel is the measurements of one workload.
type Panel struct {
	Title  string
	Points []Point
}

// Plot is panels that share their scales. All its text is escaped.
type Plot struct {
	Title, Caption string
	Levels         []string // labels for two heights or more, evenly spaced from the bottom
	Panels         []Panel  // the first gives the legend
}

type canvas struct{ strings.Builder }

// String returns the SVG.
func (p Plot) String() string {
	c, maxCPU := new(canvas), 100.0
	for _, panel := range p.Panels {
		for _, point := range panel.Points {
			maxCPU = max(maxCPU, 100*math.Round(point.CPU/100))
		}
	}
	height := marginTop + math.Ceil(float64(len(p.Panels))/panelsPerRow)*(panelHeight+rowGap) - rowGap/3
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%.0f" viewBox="0 0 %[1]g %.0[2]f" `+
		`font-family="sans-serif" font-size="11" fill="#222">`+"\n", plotWidth, height)
	fmt.Fprintln(c, `<rect width="100%" height="100%" fill="#fff"/>`)
	c.text(16, 24, `font-size="15" font-weight="bold"`, p.Title)
	c.text(16, 42, "", p.Caption)
	x := 22.0
	for _, point := range p.Panels[0].Points {
		c.marker(x, 64, point.Series, point.Series.Name)
		c.text(x+11, 68, "", point.Series.Name)
		x += 30 + 6*float64(len(point.Series.Name))
	}
	for i, panel := range p.Panels {
		column, row := float64(i%panelsPerRow), float64(i/panelsPerRow)
		c.panel(marginLeft+column*(panelWidth+panelGap), marginTop+row*(panelHeight+rowGap), panel, p.Levels, maxCPU)
	}
	return c.String() + "</svg>\n"
}

func (c *canvas) panel(left, top float64, panel Panel, levels []string, maxCPU float64) {
	const headroom = 1.15 // spinning takes a little over one core
	bottom := top + panelHeight
	x := func(cpu float64) float64 { return left + 8 + (panelWidth-8)*min(cpu/maxCPU/headroom, 1) }
	y := func(height float64) float64 { return bottom - panelHeight*height }

	fmt.Fprintf(c, `<rect x="%g" y="%g" width="%g" height="%g" fill="#f4f4f4"/>`+"\n", left, top, panelWidth, panelHeight)
	c.text(left+panelWidth/2, top-14, `text-anchor="middle" font-weight="bold"`, panel.Title)
	for i, label := range levels {
		level := y(float64(i) / float64(len(levels)-1))
		c.gridLine(left, level, left+panelWidth, level)
		if left == marginLeft {
			c.text(left-6, level+4, `text-anchor="end"`, label)
		}
	}
	for _, cpu := range []float64{0, maxCPU / 2, maxCPU} {
		c.gridLine(x(cpu), top, x(cpu), bottom)
		c.text(x(cpu), bottom+15, `text-anchor="middle"`, fmt.Sprintf("%g%%", cpu))
	}
	c.text(left+panelWidth/2, bottom+32, `text-anchor="middle" fill="#666"`, "CPU, of one core")
	for _, point := range panel.Points {
		c.marker(x(point.CPU), y(point.Height), point.Series, point.Tooltip)
	}
}

func (c *canvas) gridLine(x1, y1, x2, y2 float64) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fL%.1f %.1f" stroke="#d8d8d8"/>`+"\n", x1, y1, x2, y2)
}

func (c *canvas) marker(x, y float64, series Series, tooltip string) {
	style := fmt.Sprintf(`r="4.5" fill="%s"`, series.Colour)
	if series.Ring {
		style = fmt.Sprintf(`r="6" fill="none" stroke="%s" stroke-width="2"`, series.Colour)
	}
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" %s><title>%s</title></circle>`+"\n", x, y, style, html.EscapeString(tooltip))
}

func (c *canvas) text(x, y float64, style, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, style, html.EscapeString(text))
}
