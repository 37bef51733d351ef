// Package printable keeps text from users, processes and devices from acting on a terminal.
package printable

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes every character that does not print. The result is valid UTF-8.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Cut shortens a text to maxLength characters, which must be at least three, and then ends it in three dots.
// It counts characters and not a terminal's columns, so that it also bounds the size of a name or a label.
func Cut(text string, maxLength int) string {
	const dots = "..."
	if utf8.RuneCountInString(text) <= maxLength {
		return text
	}
	return string([]rune(text)[:maxLength-len(dots)]) + dots
}

// CommandLine joins words into at most maxLength characters, and quotes those that a reader
// could not otherwise tell apart. A line that was cut ends in three dots.
func CommandLine(words []string, maxLength int) string {
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || word != Text(word) || strings.ContainsAny(word, ` "`) {
			words[i] = strconv.Quote(word)
		}
	}
	return Cut(strings.Join(words, " "), maxLength)
}
