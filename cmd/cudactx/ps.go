package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/exporter"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/tally"
	"github.com/cudactx/cudactx/internal/printable/terminal"
	"github.com/cudactx/cudactx/internal/usertext"
)

const fullCommandUsage = "Show whole command lines, with any secrets in them."

// sampleTime is how long ps watches. Tests shorten it.
var sampleTime = time.Second

const clearScreen = "\x1b[H\x1b[2J"

type psOptions struct {
	json, prometheus, watch, fullCommand bool
	by                                   live.Grouping
}

func newPSCommand(w world) *cobra.Command {
	var opts psOptions
	cmd := &cobra.Command{
		Use:   "ps [flags] [PID...]",
		Short: "Show what each running job saves, or why it does not",
		Long: `This watches for a second, and lists the CUDA processes that you may inspect, with what each saves or why it does not. ` +
			`The ID of a launcher, such as torchrun, stands for its workers.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			pids, err := parsePIDs(args...)
			if err = errors.Join(err, opts.conflict()); err != nil {
				return syntaxError{err}
			}
			return runPS(cmd.Context(), w, opts, pids)
		},
	}
	addFlags(cmd, valueFlag{name: "by", placeholder: "job|user", usage: "Add up the processes of each job or user.", parse: opts.setGrouping})
	cmd.Flags().BoolVar(&opts.watch, "watch", false, "Repeat until Ctrl-C, or until the named processes end.")
	cmd.Flags().BoolVar(&opts.fullCommand, "full-command", false, fullCommandUsage)
	cmd.Flags().BoolVar(&opts.prometheus, "prometheus", false, "Print Prometheus's text format.")
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func (opts *psOptions) setGrouping(text string) error {
	by := live.Grouping(usertext.Word(text))
	switch {
	case by != live.ByJob && by != live.ByUser:
		return errors.New("want job or user")
	case opts.by != "" && opts.by != by:
		return fmt.Errorf("it is given as %s too", opts.by)
	}
	opts.by = by
	return nil
}

// conflict returns an error if two of the options cannot go together.
func (opts *psOptions) conflict() error {
	switch {
	case opts.prometheus && opts.json:
		return errors.New("choose one of --json and --prometheus")
	case opts.prometheus && opts.watch:
		return errors.New(`--prometheus cannot go with --watch, since its text holds one sample; "cudactx export" serves new ones`)
	case opts.prometheus && opts.by != "":
		return errors.New("--prometheus cannot go with --by; its labels user and job_id let Prometheus add up")
	default:
		return nil
	}
}

// runPS holds nothing that needs tidying, so it leaves Ctrl-C to end the process.
func runPS(ctx context.Context, w world, opts psOptions, pids []live.PID) error {
	for {
		snapshot, err := tally.Sample(ctx, finder.Host(), pids, sampleTime)
		nothingToShow := snapshot == nil || (err != nil && len(snapshot.Processes) == 0)
		writeErr := w.emit(func(out io.Writer) {
			switch {
			case opts.json:
				printJSON(out, describeSnapshot(snapshot, opts.by, err))
			case nothingToShow:
			case opts.prometheus:
				exporter.WriteSnapshot(out, snapshot, opts.fullCommand)
			default:
				if opts.watch && terminal.Is(w.stdout) {
					fmt.Fprint(out, clearScreen)
				}
				psView{width: outputWidth(w.stdout), by: opts.by, fullCommand: opts.fullCommand, showHelpers: len(pids) > 0}.print(out, snapshot)
			}
		})
		if !opts.watch || nothingToShow || writeErr != nil {
			return errors.Join(writeErr, err)
		}
		if err != nil {
			printError(w.stderr, err)
		}
	}
}
