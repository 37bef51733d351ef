package main

import (
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/cudactx/cudactx/internal/live"
)

// parsePIDs reads the flags and process IDs of ps or set, in any order, or prints the help or
// the mistake.
func (w world) parsePIDs(set *flag.FlagSet, args []string, operands, summary string) (pids []live.PID, code exitCode, goOn bool) {
	set.SetOutput(io.Discard)
	for {
		if set.Parse(args) != nil {
			code, _ := w.parse(set, args, operands, summary) // which fails in the same way, and explains
			return nil, code, false
		}
		if set.NArg() == 0 {
			return pids, exitOK, true
		}
		more, err := splitPIDs(set.Arg(0))
		if err != nil {
			return nil, w.misuse(set, err), false
		}
		pids, args = append(pids, more...), set.Args()[1:]
	}
}

// splitPIDs reads a word that may hold several IDs, as "$(pgrep python)" and "pgrep -d," give them.
func splitPIDs(word string) (pids []live.PID, err error) {
	ids := strings.FieldsFunc(word, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(ids) == 0 { // a search that found nothing must not pass for all processes
		ids = []string{word}
	}
	for _, id := range ids {
		number, err := strconv.ParseInt(id, 10, 32)
		if err != nil || number < 1 {
			return nil, fmt.Errorf("%q is not a process ID", id)
		}
		pids = append(pids, live.PID(number))
	}
	return pids, nil
}

// pidsText lists IDs as splitPIDs reads them.
func pidsText(pids []live.PID) string { return strings.Trim(fmt.Sprint(pids), "[]") }
