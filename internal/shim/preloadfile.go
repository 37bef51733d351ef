package shim

import (
	"os"
	"strings"
)

// PreloadFile is the system loader's list of libraries for every program of a node or a container.
const PreloadFile = "/etc/ld.so.preload"

// PreloadEntries returns the libraries in the text of [PreloadFile].
func PreloadEntries(text string) (entries []string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		entries = append(entries, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(preloadSeparators+"\t\n", r) })...)
	}
	return entries
}

// Preloaded returns the directory of the shim that a program with this environment would get
// here, from LD_PRELOAD or else from [PreloadFile].
func (e Environment) Preloaded() (dir Dir, found bool) {
	forEveryone, _ := os.ReadFile(PreloadFile) // most nodes have none
	for _, entry := range append(e.Preloads(), PreloadEntries(string(forEveryone))...) {
		if dir, isOurs := DirOfPreload(entry); isOurs {
			if _, err := os.Stat(dir.Shim()); err == nil {
				return dir, true
			}
		}
	}
	return "", false
}
