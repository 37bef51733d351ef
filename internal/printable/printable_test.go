package printable

import (
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestCommandLine(t *testing.T) {
	for want, words := range map[string][]string{
		`python größe.py`:           {"python", "größe.py"},
		`sh -c "a b" ""`:            {"sh", "-c", "a b", ""},
		`"\x1b[2J\u202e\n" "\xff"`:  {"\x1b[2J\u202e\n", "\xff"},
		`ääääääääääääääääääääää...`: {"ääääääääääääääääääääääääää"},
	} {
		Equal(t, "the line", CommandLine(words, 25), want)
	}
}

func TestCutCountsCharactersThatTakeNoColumn(t *testing.T) {
	Equal(t, "the text", Cut("e"+strings.Repeat("\u0301", 1000), 6), "e\u0301\u0301...")
}
