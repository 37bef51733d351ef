package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

type setOptions struct {
	request switcher.Request
	all     bool
}

func newSetCommand(w world) *cobra.Command {
	var opts setOptions
	cmd := &cobra.Command{
		Use:   "set [flags] PID... | --all",
		Short: "Switch running jobs to another mode",
		Long: `This switches running jobs that were started in "adaptive" or "block" under the shim. The ID of a launcher stands for its workers. ` +
			`A process that cannot be switched gets an error, and the others are still switched, but the exit code is 1.`,
		RunE: func(_ *cobra.Command, args []string) error {
			pids, err := parsePIDs(args...)
			hasTarget := opts.all || len(pids) > 0
			switch {
			case err != nil:
				return syntaxError{err}
			case opts.all && len(pids) > 0:
				return syntaxErrorf("give either --all or the IDs of processes")
			case opts.request == switcher.Request{} || !hasTarget:
				return syntaxErrorf("name a mode and a process, as in: cudactx set --sync block 4242\n" +
					"--queries can stand for the mode, and --all for the process")
			}
			return runSet(w, opts, pids)
		},
	}
	addFlags(cmd,
		valueFlag{name: "sync", placeholder: "adaptive|block|spin", usage: "Switch to this mode.", parse: opts.setMode},
		queriesFlag(&opts.request.Queries, asForRun),
	)
	cmd.Flags().BoolVar(&opts.all, "all", false, "Switch every job that you may, and count those that you may not inspect.")
	return cmd
}

// setMode reads --sync. A mode covers every device, so a later one replaces an earlier one, as in the other commands.
func (opts *setOptions) setMode(text string) error {
	const requestableModes = "adaptive, block or spin"
	mode, err := flags.ParseMode(text)
	if err != nil {
		if policy, policyErr := flags.Parse(text); policyErr == nil && policy.String() != "" {
			return errors.New("a running job takes one mode for all its devices: " + requestableModes)
		}
		return err
	}
	if !counters.Requestable(mode) {
		return errors.New("a running job can be switched to " + requestableModes)
	}
	opts.request.Mode = mode
	return nil
}

func runSet(w world, opts setOptions, pids []live.PID) error {
	request := opts.request
	var outcome switcher.Outcome
	var err error
	if opts.all {
		outcome, err = switcher.SetAll(finder.Host(), request)
	} else {
		outcome.Switches, err = switcher.Set(finder.Host(), pids, request)
	}
	writeErr := w.emit(func(out io.Writer) {
		for _, s := range outcome.Switches {
			fmt.Fprintf(out, "process %d: %s (was %s)\n", s.PID, settingText(s.After, request), settingText(s.Before, request))
		}
		if len(outcome.NotStarted) > 0 {
			fmt.Fprintf(out, "These have used no GPU yet, and will start in their own mode if they do; repeat this command then: %s\n", pidsText(outcome.NotStarted))
		} else if len(outcome.Switches) == 0 && err == nil {
			fmt.Fprintln(out, "No process that you may inspect has anything to switch.")
		}
		for _, sentence := range outcome.Unseen.Sentences() {
			fmt.Fprintln(out, sentence)
		}
	})
	return errors.Join(writeErr, err)
}

// settingText names the queries only if they were asked about, and then the mode too, since under spin they do not sleep.
func settingText(s switcher.Setting, request switcher.Request) string {
	return counters.ModeText(s.Devices) + textIf(request.Queries != 0, ", queries "+s.Queries.String())
}
