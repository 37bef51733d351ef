package main

// This file fits the columns of the tables of ps into a terminal.

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cudactx/cudactx/internal/printable/terminal"
)

// gap is the spaces between two columns.
const gap = 2

// outputWidth returns the columns of the terminal, or those that the variable COLUMNS gives, or 0 for no limit.
func outputWidth(stream io.Writer) int {
	const minWidth = 40
	width, _ := strconv.Atoi(strings.TrimSpace(os.Getenv("COLUMNS")))
	if width <= 0 {
		width = terminal.Columns(stream)
	}
	if width > 0 {
		return max(width, minWidth)
	}
	return 0
}

// column is a column of a table. Its cells are printable, and empty where there is nothing to say.
type column struct {
	title string
	cells []string
}

func columnOf[Row any](title string, rows []Row, cell func(Row) string) column {
	c := column{title: title}
	for _, row := range rows {
		c.cells = append(c.cells, cell(row))
	}
	return c
}

func (c column) width() int {
	width := len(c.title)
	for _, cell := range c.cells {
		width = max(width, terminal.Width(cell))
	}
	return width
}

type table []column

// newTable leaves out the columns that say nothing.
func newTable(columns ...column) table {
	return slices.DeleteFunc(columns, func(c column) bool { return cmp.Or(c.cells...) == "" })
}

func (t table) width() int {
	width := -gap
	for _, c := range t {
		width += c.width() + gap
	}
	return width
}

// squeeze is one way to make a table narrower: a column is cut by as much as is needed, but not below minWidth.
// If that is 0, the column is left out.
type squeeze struct {
	title    string
	minWidth int
}

// fit applies squeezes in turn, until the table is no wider than a width.
func (t table) fit(width int, squeezes ...squeeze) table {
	for _, s := range squeezes {
		excess, i := t.width()-width, slices.IndexFunc(t, func(c column) bool { return c.title == s.title })
		switch {
		case excess <= 0 || i < 0:
		case s.minWidth == 0:
			t = slices.Delete(t, i, i+1)
		default:
			t[i].cells = terminal.CutApart(t[i].cells, max(t[i].width()-excess, s.minWidth))
		}
	}
	return t
}

func (t table) print(out io.Writer) {
	lines := make([]string, 1+len(t[0].cells))
	for _, c := range t {
		width := c.width() + gap
		for row, cell := range append([]string{c.title}, c.cells...) {
			cell = cmp.Or(cell, "-")
			lines[row] += cell + strings.Repeat(" ", width-terminal.Width(cell))
		}
	}
	for _, line := range lines {
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
}
