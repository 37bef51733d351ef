package main

// This file prints a sample of ps as text.

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/printable"
	"github.com/cudactx/cudactx/internal/printable/terminal"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// These are widths of the column COMMAND.
const (
	usualCommandWidth = 60 // where no terminal limits the table
	goodCommandWidth  = 28 // the least important columns are dropped to reach this
	minCommandWidth   = 16 // nearly all columns are dropped to reach this
)

// psView is how a sample is shown.
type psView struct {
	width                    int // of the terminal, or 0
	by                       live.Grouping
	fullCommand, showHelpers bool
}

func (v psView) print(out io.Writer, snapshot *live.Snapshot) {
	var notes []string
	switch {
	case len(snapshot.Processes) == 0:
		v.printSentences(out, "No process that you may inspect has loaded the CUDA driver.")
		v.printSentences(out, snapshot.Unseen.Sentences()...)
		return
	case v.by != "":
		v.groupTable(snapshot.Groups(v.by)).print(out)
	default:
		var shown, helpers []live.Process
		for _, p := range snapshot.Processes {
			if p.Helper && !v.showHelpers {
				helpers = append(helpers, p)
			} else {
				shown = append(shown, p)
			}
		}
		v.processTable(shown).print(out)
		notes = slices.Concat(adviceNotes(shown), hotNotes(shown), helpersNote(helpers))
	}
	if notes = append(notes, snapshot.Unseen.Sentences()...); len(notes) > 0 {
		fmt.Fprintln(out)
		v.printSentences(out, notes...)
	}
	fmt.Fprintf(out, "\nCores saved in all: %.2f\n", snapshot.Saved)
}

func (v psView) printSentences(out io.Writer, sentences ...string) {
	for _, sentence := range sentences {
		fmt.Fprintln(out, terminal.Wrap(plain(sentence), cmp.Or(v.width, math.MaxInt), "  "))
	}
}

func (v psView) processTable(all []live.Process) table {
	type process = live.Process
	counted := func(cell func(process) string) func(process) string {
		return func(p process) string { return textIf(p.Totals != nil, cell(p)) }
	}
	t := newTable(
		columnOf("PID", all, func(p process) string { return strconv.Itoa(int(p.PID)) }),
		columnOf("USER", all, func(p process) string { return p.User }),
		columnOf("JOB", all, func(p process) string { return p.Job }),
		columnOf("RANK", all, rankText),
		columnOf("GPU", all, gpusText),
		columnOf("MODE", all, func(p process) string { return counters.ModeText(p.Devices) }),
		columnOf("QUERIES", all, func(p process) string { return textIf(p.Queries == counters.QueriesSleep, p.Queries.String()) }),
		columnOf("CPU", all, func(p process) string { return percentText(p.Activity.CPU) }),
		columnOf("WAITS/S", all, counted(func(p process) string { return fmt.Sprintf("%.0f", p.Activity.WaitsPerSecond) })),
		columnOf("SAVED", all, counted(func(p process) string { return percentText(p.Saved) })),
		columnOf("WAITING", all, func(p process) string { return waitingText(p.Waiting) }),
		columnOf("STATE", all, func(p process) string { return string(p.State) }),
	)
	commands := columnOf("COMMAND", all, commandText)
	commandWidth := usualCommandWidth
	if v.width > 0 {
		t = t.fit(v.width-gap-min(commands.width(), goodCommandWidth), squeeze{"GPU", 0}, squeeze{"JOB", 13}, squeeze{"WAITS/S", 0})
		t = t.fit(v.width-gap-min(commands.width(), minCommandWidth), squeeze{"USER", 11}, squeeze{"MODE", 0}, squeeze{"QUERIES", 0},
			squeeze{"CPU", 0}, squeeze{"USER", 0}, squeeze{"SAVED", 0}, squeeze{"JOB", 0}, squeeze{"RANK", 0})
		commandWidth = max(v.width-gap-t.width(), len(commands.title))
	}
	if !v.fullCommand {
		commands.cells = terminal.CutApart(commands.cells, commandWidth)
	}
	return append(t, commands)
}

func (v psView) groupTable(all []live.Group) table {
	type group = live.Group
	return newTable(
		columnOf("USER", all, func(g group) string { return g.User }),
		columnOf("JOB", all, func(g group) string { return g.Job }),
		columnOf("PROCESSES", all, func(g group) string { return strconv.Itoa(g.Processes) }),
		columnOf("CPU", all, func(g group) string { return percentText(g.CPU) }),
		columnOf("SAVED", all, func(g group) string { return percentText(g.Saved) }),
		columnOf("WAITING", all, func(g group) string { return waitingText(g.Waiting) }),
	).fit(cmp.Or(v.width, math.MaxInt), squeeze{"JOB", 13}, squeeze{"USER", 11}, squeeze{"PROCESSES", 0}, squeeze{"CPU", 0}, squeeze{"WAITING", 0})
}

func textIf(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

func percentText(cores float64) string { return fmt.Sprintf("%.0f%%", 100*cores) }

// waitingText leaves out the short waits that any healthy job is in.
func waitingText(age time.Duration) string {
	return textIf(age >= time.Second, age.Truncate(time.Second).String())
}

func rankText(p live.Process) string {
	if p.Rank == nil {
		return ""
	}
	return strconv.Itoa(*p.Rank)
}

// gpusText gives the start of the first UUID, which is enough to find it in "nvidia-smi -L", and the number of others.
func gpusText(p live.Process) string {
	if len(p.Devices) == 0 {
		return ""
	}
	return fmt.Sprintf("%.12s", p.Devices[0].UUID) + textIf(len(p.Devices) > 1, fmt.Sprintf("+%d", len(p.Devices)-1))
}

// commandText leaves out the program's directory, which would push out the script or model that tells jobs apart.
func commandText(p live.Process) string {
	command := slices.Clone(p.Command)
	if path.IsAbs(command[0]) && !strings.Contains(command[0], " ") {
		command[0] = path.Base(command[0])
	}
	return printable.CommandLine(command, math.MaxInt)
}

// adviceNotes gives each sentence once, with the processes that it is for.
func adviceNotes(processes []live.Process) (notes []string) {
	type note struct{ subject, sentence string }
	var order []note
	pids := map[note][]string{}
	add := func(p live.Process, n note) {
		if pids[n] == nil {
			order = append(order, n)
		}
		pids[n] = append(pids[n], strconv.Itoa(int(p.PID)))
	}
	for _, p := range processes {
		if sentence := advice(p); sentence != "" {
			add(p, note{string(p.State), sentence})
		}
		if slices.ContainsFunc(p.Devices, func(d counters.Device) bool { return d.ProgramChose }) {
			add(p, note{"keep", `The program itself chose block, which the default leaves alone; "cudactx run --sync adaptive" would override it.`})
		}
	}
	for _, n := range order {
		notes = append(notes, fmt.Sprintf("%s (%s): %s", n.subject, strings.Join(pids[n], ", "), n.sentence))
	}
	return notes
}

func hotNotes(processes []live.Process) (notes []string) {
	for _, p := range processes {
		if p.Hot == nil {
			continue
		}
		var threads []string
		for _, t := range p.Hot.Threads {
			threads = append(threads, fmt.Sprintf("%q (%d) at %s", t.Name, t.ID, percentText(t.CPU)))
		}
		notes = append(notes, fmt.Sprintf("hot outside its waits (%d): %s. %s", p.PID, strings.Join(threads, ", "), hotAdvice(p.Hot.Suspect)))
	}
	return notes
}

func helpersNote(helpers []live.Process) []string {
	if len(helpers) == 0 {
		return nil
	}
	var cpu float64
	for _, p := range helpers {
		cpu += p.Activity.CPU
	}
	return []string{fmt.Sprintf("Data loaders, launchers and others that have used no GPU are left out: %d, at %s CPU in all (%s).",
		len(helpers), percentText(cpu), busiestText(helpers))}
}

// busiestText gives the IDs of the few processes that use the most CPU, so that each can be looked at by itself.
func busiestText(processes []live.Process) string {
	const maxListed = 4
	processes = slices.SortedStableFunc(slices.Values(processes), func(a, b live.Process) int { return cmp.Compare(b.Activity.CPU, a.Activity.CPU) })
	var ids []string
	for _, p := range processes[:min(len(processes), maxListed)] {
		ids = append(ids, strconv.Itoa(int(p.PID)))
	}
	return strings.Join(ids, ", ") + textIf(len(processes) > maxListed, fmt.Sprintf(" and %d more", len(processes)-maxListed))
}
