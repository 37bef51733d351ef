package launch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/usertext"
)

// Format is a language in which a [Change] can be written for another program to apply.
// It is a [flag.Value].
type Format uint8

// The formats.
const (
	Shell      Format = iota // for eval, in any POSIX shell
	Slurm                    // the output of a TaskProlog
	Modulefile               // Tcl, for Environment Modules and Lmod
)

var formatNames = []string{"sh", "slurm", "modulefile"}

func (f Format) String() string { return formatNames[f] }

// Set reads a format's name.
func (f *Format) Set(text string) error {
	index := slices.Index(formatNames, usertext.Word(text))
	if index < 0 {
		return fmt.Errorf("want %s, %s or %s", Shell, Slurm, Modulefile)
	}
	*f = Format(index)
	return nil
}

// Script returns the lines that make the first of the changes whose values the format can carry.
// If there is none, the script changes nothing.
func (f Format) Script(changes ...Change) (lines []string) {
	write := [...]func(Change) ([]string, bool){shellLines, slurmLines, moduleLines}[f]
	if f == Modulefile {
		lines = []string{"#%Module"}
	}
	for _, change := range changes {
		if body, ok := write(change); ok {
			return append(lines, body...)
		}
	}
	return lines
}

// shellLines writes a change for a POSIX shell. It ends each command with a semicolon, so that eval works without quotes too.
func shellLines(change Change) (lines []string, ok bool) {
	for _, variable := range change.Set() {
		lines = append(lines, "export "+variable.Name+"="+shellWord(variable.Value)+";")
	}
	for _, name := range change.Unset() {
		lines = append(lines, "unset "+name+";")
	}
	return lines, true
}

// shellWord quotes any text. A character that a terminal would act on is left to printf, except for
// a line end, which the shell would strip from printf's output.
func shellWord(text string) string {
	var word strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\'':
			word.WriteString(`'\''`)
		case r == '\n' || (unicode.IsPrint(r) && r != utf8.RuneError):
			word.WriteRune(r)
		default:
			word.WriteString(`'"$(printf '`)
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&word, `\%03o`, b)
			}
			word.WriteString(`')"'`)
		}
		text = text[size:]
	}
	return "'" + word.String() + "'"
}

// maxSlurmLine is the longest line, without its end, that every Slurm reads from a prolog in one piece.
// Releases older than 22.05 may cut a longer one, and take the rest for another command.
const maxSlurmLine = 4093

// slurmLines writes a change as a prolog's output. It cannot quote, since Slurm takes the rest of a line as it stands.
func slurmLines(change Change) (lines []string, ok bool) {
	for _, variable := range change.Set() {
		line := "export " + variable.Name + "=" + variable.Value
		if len(line) > maxSlurmLine || strings.ContainsFunc(line, unicode.IsControl) {
			return nil, false
		}
		lines = append(lines, line)
	}
	for _, name := range change.Unset() {
		lines = append(lines, "unset "+name)
	}
	return lines, true
}

// SlurmMessage returns the line that puts one line of printable text into a task's output.
// Slurm closes a prolog's standard error.
func SlurmMessage(text string) string {
	line := "print " + text
	return strings.ToValidUTF8(line[:min(len(line), maxSlurmLine)], "")
}

// moduleLines adds and removes entries of the loader's lists, and never sets one whole, so that the
// module can be unloaded whatever else has been loaded since.
func moduleLines(change Change) (lines []string, ok bool) {
	ok = true
	add := func(command, name, value string) {
		word, isCarried := tclWord(value)
		lines, ok = append(lines, command+" "+name+" "+word), ok && isCarried
	}
	lists := []string{shim.PathVariable, shim.PreloadVariable}
	for _, name := range lists {
		kept := strings.Split(change.to.Get(name), ":")
		for entry := range strings.SplitSeq(change.from.Get(name), ":") {
			if entry != "" && !slices.Contains(kept, entry) {
				add("remove-path", name, entry)
			}
		}
	}
	if preloads := change.to.Preloads(); change.givesShim() {
		add("append-path", shim.PreloadVariable, preloads[len(preloads)-1])
	}
	for _, variable := range change.Set() {
		if !slices.Contains(lists, variable.Name) {
			add("setenv", variable.Name, variable.Value)
		}
	}
	for _, name := range change.Unset() {
		if !slices.Contains(lists, name) {
			lines = append(lines, "unsetenv "+name)
		}
	}
	return lines, ok
}

// tclWord quotes text for Tcl. That decodes by the user's locale, and the module command quotes
// again for the user's shell, so only printable ASCII is sure to come through.
func tclWord(text string) (word string, ok bool) {
	var quoted strings.Builder
	for _, r := range text {
		if r > unicode.MaxASCII || !unicode.IsPrint(r) {
			return "", false
		}
		if strings.ContainsRune(`"$[\]{}`, r) {
			quoted.WriteByte('\\')
		}
		quoted.WriteRune(r)
	}
	return `"` + quoted.String() + `"`, true
}
