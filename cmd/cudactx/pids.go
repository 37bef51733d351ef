package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/cudactx/cudactx/internal/live"
)

// parsePIDs reads process IDs. A word may hold several, as "$(pgrep python)" and "pgrep -d," give them.
func parsePIDs(words ...string) (pids []live.PID, err error) {
	for _, word := range words {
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
	}
	return pids, nil
}

// pidsText lists IDs as parsePIDs reads them.
func pidsText(pids []live.PID) string { return strings.Trim(fmt.Sprint(pids), "[]") }
