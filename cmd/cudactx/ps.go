package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/printable"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

const psSummary = "Samples for a second, and lists the processes that you may inspect and that have loaded\n" +
	"the CUDA driver: what each saves, or why it does not. It starts no driver."

// sampleTime is how long ps watches. Tests shorten it.
var sampleTime = time.Second

const (
	// commandWidth is how many characters of a command line the table shows.
	commandWidth = 60
	clearScreen  = "\x1b[H\x1b[2J"
)

// listProcesses is the subcommand "ps". It holds nothing that needs tidying, so it leaves
// Ctrl-C to end the process.
func listProcesses(ctx context.Context, w world, args []string) exitCode {
	set := flag.NewFlagSet("ps", flag.ContinueOnError)
	asJSON := set.Bool("json", false, "print a versioned JSON report, with running totals")
	asPrometheus := set.Bool("prometheus", false, "print the same in Prometheus's text format")
	watch := set.Bool("watch", false, "sample and print again and again, until Ctrl-C or until the named processes have ended")
	pids, code, goOn := w.parsePIDs(set, args, "[PID...]", psSummary)
	if !goOn {
		return code
	}
	if *asJSON && *asPrometheus {
		return w.misuse(set, errors.New("choose one of --json and --prometheus"))
	}
	for {
		snapshot, err := live.Sample(ctx, pids, sampleTime)
		nothingToShow := snapshot == nil || (err != nil && len(snapshot.Processes) == 0)
		code = w.emit(func(out io.Writer) {
			switch {
			case *asJSON:
				printJSON(out, describeSnapshot(snapshot, err))
			case nothingToShow:
			case *asPrometheus:
				snapshot.WritePrometheus(out)
			default:
				if *watch && isTerminal(w.stdout) {
					fmt.Fprint(out, clearScreen)
				}
				printSnapshot(out, snapshot)
			}
		})
		outputLost := code != exitOK
		if err != nil {
			printError(w.stderr, err)
			code = kindOf(err).exitCode()
		}
		if !*watch || nothingToShow || outputLost {
			return code
		}
	}
}

func printSnapshot(out io.Writer, snapshot *live.Snapshot) {
	if len(snapshot.Processes) == 0 {
		fmt.Fprintln(out, "No process that you may inspect has loaded the CUDA driver.")
		return
	}
	rows := []string{"PID\tMODE\tCPU\tWAITS/S\tSAVED\tSTATE\tCOMMAND"}
	for _, p := range snapshot.Processes {
		mode, waits, saved := "-", "-", "-"
		if len(p.Devices) > 0 {
			mode = counters.ModeText(p.Devices)
		}
		if p.Totals != nil {
			waits, saved = fmt.Sprintf("%.0f", p.Activity.WaitsPerSecond), fmt.Sprintf("%.0f%%", 100*p.Saved)
		}
		// The program's directory would push out the script or model that tells jobs apart.
		command := slices.Clone(p.Command)
		if path.IsAbs(command[0]) && !strings.Contains(command[0], " ") {
			command[0] = path.Base(command[0])
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%.0f%%\t%s\t%s\t%s\t%s",
			p.PID, mode, 100*p.Activity.CPU, waits, saved, p.State, printable.CommandLine(command, commandWidth)))
	}
	printRows(out, rows)
	printAdvice(out, snapshot.Processes)
	fmt.Fprintf(out, "\nCores saved in all: %.2f\n", snapshot.Saved)
}

// printAdvice gives each sentence once, with the processes that it is for.
func printAdvice(out io.Writer, processes []live.Process) {
	var firsts []live.Process
	pids := map[string][]string{}
	for _, p := range processes {
		if p.Advice != "" && pids[p.Advice] == nil {
			firsts = append(firsts, p)
		}
		pids[p.Advice] = append(pids[p.Advice], strconv.Itoa(int(p.PID)))
	}
	if len(firsts) > 0 {
		fmt.Fprintln(out)
	}
	for _, p := range firsts {
		fmt.Fprintf(out, "%s (%s): %s\n", p.State, strings.Join(pids[p.Advice], ", "), plain(p.Advice))
	}
}
