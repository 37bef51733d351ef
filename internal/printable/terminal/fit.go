package terminal

// This file fits printable text into a number of a terminal's columns.

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

const dots = "..."

// Width returns how many columns a text takes.
func Width(text string) int { return runewidth.StringWidth(text) }

// cut shortens a text to a width of at least three columns, and then ends it in three dots.
func cut(text string, width int) string { return runewidth.Truncate(text, width, dots) }

// CutApart shortens lines to a width, and ends them in three dots. Where that would hide what tells a line from the one most like
// it, the line loses its middle instead.
func CutApart(lines []string, width int) []string {
	short := make([]string, len(lines))
	for i, line := range lines {
		if short[i] = cut(line, width); short[i] == line {
			continue
		}
		differsAt := 0
		for _, other := range lines {
			if other != line {
				differsAt = max(differsAt, commonPrefix(line, other))
			}
		}
		if differsAt < len(short[i])-len(dots) {
			continue
		}
		// The end begins with the word that differs, or within that if it is long.
		endWidth := (width - len(dots)) / 2
		end := line[strings.LastIndexByte(line[:differsAt], ' ')+1:]
		for shared := len(line) - differsAt; Width(end) > endWidth && Width(end[:len(end)-shared]) > max(endWidth-len(dots), 0)/2; {
			end = string([]rune(end)[1:])
		}
		end = cut(end, endWidth)
		short[i] = runewidth.Truncate(line, width-len(dots)-Width(end), "") + dots + end
	}
	return short
}

// commonPrefix returns the length in bytes of the characters that both texts begin with.
func commonPrefix(a, b string) int {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return i
		}
	}
	return len(a)
}

// Wrap breaks a sentence at spaces into lines of a width, and starts all but the first with indent.
func Wrap(sentence string, width int, indent string) string {
	var out strings.Builder
	used := 0
	for word := range strings.FieldsSeq(sentence) {
		switch {
		case used == 0:
		case used+1+Width(word) > width:
			out.WriteString("\n" + indent)
			used = len(indent)
		default:
			out.WriteByte(' ')
			used++
		}
		out.WriteString(word)
		used += Width(word)
	}
	return out.String()
}
