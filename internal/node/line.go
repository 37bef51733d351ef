package node

// This file edits the text of /etc/ld.so.preload, which other software writes too.

import (
	"regexp"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
)

// entryPattern matches one library's name, between the characters at which the system loader splits.
var entryPattern = regexp.MustCompile(`[^ \t\n:]+`)

// isOurs says whether an entry is the node's first stage, also if a shell has expanded it or an editor has added a carriage return.
func isOurs(entry string) bool {
	dir, _ := shim.DirOfPreload(strings.TrimSuffix(entry, "\r"))
	return dir == Dir
}

func hasLine(text string) bool { return slices.ContainsFunc(shim.PreloadEntries(text), isOurs) }

// withLine returns the text with our entry in it, once. If it is new it comes last, since other
// libraries may insist on being first.
func withLine(text string) string {
	ours := slices.DeleteFunc(shim.PreloadEntries(text), func(entry string) bool { return !isOurs(entry) })
	if slices.Equal(ours, []string{Dir.Preload()}) {
		return text
	}
	text = withoutLine(text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + Dir.Preload() + "\n"
}

// withoutLine returns the text without our entry, and without its line unless something else is on that.
func withoutLine(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		entries, _, _ := strings.Cut(line, "#")
		rest := entryPattern.ReplaceAllStringFunc(entries, func(entry string) string {
			if isOurs(entry) {
				return ""
			}
			return entry
		}) + line[len(entries):]
		if rest == line || strings.Trim(rest, " \t\n") != "" {
			kept.WriteString(rest)
		}
	}
	return kept.String()
}
