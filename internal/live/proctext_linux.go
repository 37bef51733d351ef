package live

// This file parses the text of /proc/PID/stat, status, cmdline and their like. See proc(5).

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of the times in /proc. It is the same on every platform that has a driver.
const tick = 10 * time.Millisecond

// stat is the fields of /proc/PID/stat that matter here.
type stat struct {
	name            string
	mainEnded       bool // its main thread has ended, which others may outlive
	runnable        bool
	parent, session PID
	cpu             time.Duration
	threads         int
	core            int           // on which it ran last
	started         time.Duration // since boot; it tells a process from a later one with its ID
	// memorySize changes whenever it maps something, and stack when it starts another program.
	memorySize, stack uint64
}

// ended says that it only waits for its parent to collect it.
func (s stat) ended() bool { return s.mainEnded && s.threads <= 1 }

func parseStat(text string) (stat, error) {
	// The fields have the numbers that proc(5) gives them.
	const state, parent, session, userTime, systemTime, threads, startTime, memorySize, stack, core = 3, 4, 6, 14, 15, 20, 22, 23, 28, 39
	malformed := errors.New("its stat file is malformed")
	// The name stands in parentheses, and may itself hold any character.
	nameStart, nameEnd := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if nameStart < 0 || nameEnd < nameStart {
		return stat{}, malformed
	}
	fields := make([]string, 0, core-state+1) // only these are split off, since a scan does this for every process
	for field := range strings.FieldsSeq(text[nameEnd+1:]) {
		if fields = append(fields, field); len(fields) == cap(fields) {
			break
		}
	}
	if len(fields) < cap(fields) {
		return stat{}, malformed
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
	return stat{
		name: text[nameStart+1 : nameEnd], mainEnded: fields[0] == "Z" || fields[0] == "X", runnable: fields[0] == "R",
		parent: PID(number(parent, idBits)), session: PID(number(session, idBits)),
		cpu:     time.Duration(number(userTime, tickBits)+number(systemTime, tickBits)) * tick,
		threads: int(number(threads, idBits)), started: time.Duration(number(startTime, tickBits)) * tick,
		memorySize: address(memorySize), stack: address(stack), core: int(number(core, idBits)),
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

// parseCores reads a list of cores such as "0-3,8", and passes over parts that make no sense.
func parseCores(list string) (cores coreSet) {
	for part := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		for core := first; firstErr == nil && lastErr == nil && core <= min(last, maxCores-1); core++ {
			cores.add(int(core))
		}
	}
	return cores
}

// parseClockOffset returns how far CLOCK_MONOTONIC is ahead in a time namespace, from its timens_offsets.
func parseClockOffset(text string) time.Duration {
	var seconds, nanoseconds time.Duration
	_, _ = fmt.Sscanf(text, "monotonic %d %d", &seconds, &nanoseconds) // an old kernel has no such file, and no offsets
	return seconds*time.Second + nanoseconds
}

// hiding is how much of other users' processes a /proc hides, by its option hidepid.
type hiding int

const (
	hidesNothing hiding = iota
	hidesDetails
	hidesProcesses
)

// hidingOf reads the text of mountinfo.
func hidingOf(mountinfo string) (hides hiding) {
	const mountPoint = 4
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Fields(line); len(fields) > mountPoint && fields[mountPoint] == "/proc" { // the last one is on top
			_, option, _ := strings.Cut(fields[len(fields)-1], "hidepid=")
			switch value, _, _ := strings.Cut(option, ","); value {
			case "", "0", "off":
				hides = hidesNothing
			case "1", "noaccess":
				hides = hidesDetails
			default:
				hides = hidesProcesses
			}
		}
	}
	return hides
}
