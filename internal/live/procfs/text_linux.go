package procfs

// This file parses the text of /proc/PID/stat, status, cmdline and their like. See proc(5).

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/live"
)

// Tick is the unit of the times in /proc. It is the same on every platform that has a driver.
const Tick = 10 * time.Millisecond

// Stat is the fields of /proc/PID/stat that matter here.
type Stat struct {
	Name            string
	mainEnded       bool // its main thread has ended, which others may outlive
	Runnable        bool
	Parent, Session live.PID
	CPU             time.Duration
	Threads         int
	Core            int           // on which it ran last
	Started         time.Duration // since boot; it tells a process from a later one with its ID
	// MemorySize changes whenever it maps something, and Stack when it starts another program.
	MemorySize, Stack uint64
}

// ended says that the process only waits for its parent to collect it.
func (s Stat) ended() bool { return s.mainEnded && s.Threads <= 1 }

func parseStat(text string) (Stat, error) {
	// The fields have the numbers that proc(5) gives them.
	const state, parent, session, userTime, systemTime, threads, startTime, memorySize, stack, core = 3, 4, 6, 14, 15, 20, 22, 23, 28, 39
	malformed := errors.New("its stat file is malformed")
	// The name stands in parentheses, and may itself hold any character.
	nameStart, nameEnd := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if nameStart < 0 || nameEnd < nameStart {
		return Stat{}, malformed
	}
	fields := make([]string, 0, core-state+1) // only these are split off, since a scan does this for every process
	for field := range strings.FieldsSeq(text[nameEnd+1:]) {
		if fields = append(fields, field); len(fields) == cap(fields) {
			break
		}
	}
	if len(fields) < cap(fields) {
		return Stat{}, malformed
	}
	var err error
	number := func(field, bits int) int64 { // few enough bits that no later arithmetic overflows
		value, parseErr := strconv.ParseInt(fields[field-state], 10, bits)
		if parseErr != nil || value < 0 {
			err = malformed
		}
		return value
	}
	address := func(field int) uint64 {
		value, _ := strconv.ParseUint(fields[field-state], 10, 64) // it is only compared
		return value
	}
	const idBits, tickBits = 32, 39
	return Stat{
		Name: text[nameStart+1 : nameEnd], mainEnded: fields[0] == "Z" || fields[0] == "X", Runnable: fields[0] == "R",
		Parent: live.PID(number(parent, idBits)), Session: live.PID(number(session, idBits)),
		CPU:     time.Duration(number(userTime, tickBits)+number(systemTime, tickBits)) * Tick,
		Threads: int(number(threads, idBits)), Started: time.Duration(number(startTime, tickBits)) * Tick,
		MemorySize: address(memorySize), Stack: address(stack), Core: int(number(core, idBits)),
	}, err
}

// statusField returns the words of one line of /proc/PID/status.
func statusField(status, name string) []string {
	_, rest, _ := strings.Cut(status, "\n"+name+":") // the kernel escapes line ends in the process's name
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

// parseCommand splits a command line. A process that has set its own title pads it with zeros.
func parseCommand(text string) []string {
	if text = strings.TrimRight(text, "\x00"); text == "" {
		return nil
	}
	return strings.Split(text, "\x00")
}

// parseClockOffset returns how far CLOCK_MONOTONIC is ahead in a time namespace, from its timens_offsets.
func parseClockOffset(text string) time.Duration {
	var seconds, nanoseconds time.Duration
	_, _ = fmt.Sscanf(text, "monotonic %d %d", &seconds, &nanoseconds) // an old kernel has no such file, and no offsets
	return seconds*time.Second + nanoseconds
}
