package main

import (
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

const setSummary = "Moves running jobs between the modes adaptive, block and spin, within a wait or two, and\n" +
	"lets their loops of queries sleep or spin. The ID of a launcher stands for its workers.\n" +
	"It reaches the devices that were started in adaptive or block under the shim. What it\n" +
	"cannot switch gets an error and is left alone, and the rest is switched all the same."

// setModes is the subcommand "set".
func setModes(w world, args []string) exitCode {
	var request live.Request
	set := flag.NewFlagSet("set", flag.ContinueOnError)
	set.Func("sync", "the `MODE`: "+requestableModes, requestedModeFlag(&request.Mode))
	set.Func("queries", "whether a thread that does nothing but query sleeps in between: `sleep|spin`", func(text string) error {
		var choice counters.Queries
		if err := choice.Set(text); err != nil {
			return err
		}
		if request.Queries != 0 && request.Queries != choice {
			return fmt.Errorf("it is given as %s too", request.Queries)
		}
		request.Queries = choice
		return nil
	})
	all := set.Bool("all", false, "take every job that you may, and pass over those with nothing to switch")
	pids, code, goOn := w.parsePIDs(set, args, "PID... | --all", setSummary)
	switch {
	case !goOn:
		return code
	case *all && len(pids) > 0:
		return w.misuse(set, errors.New("give either --all or the IDs of processes"))
	case request == live.Request{} || !*all && len(pids) == 0:
		return w.misuse(set, errors.New("name a mode and a process, as in: cudactx set --sync block 4242\n"+
			"--queries can stand for the mode, and --all for the process"))
	}
	var outcome live.Outcome
	var err error
	if *all {
		outcome, err = live.SetAll(request)
	} else {
		outcome.Switches, err = live.Set(pids, request)
	}
	code = w.emit(func(out io.Writer) {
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
	if err != nil {
		printError(w.stderr, err)
		return exitFailed
	}
	return code
}

const requestableModes = "adaptive, block or spin"

func requestedModeFlag(mode *flags.Mode) func(string) error {
	return func(text string) error {
		parsed, err := flags.ParseMode(text)
		if policy, policyErr := flags.Parse(text); err != nil && policyErr == nil && policy.String() != "" {
			return errors.New("a running job takes one mode for all its devices: " + requestableModes)
		}
		switch {
		case err != nil:
			return err
		case !counters.Requestable(parsed):
			return errors.New("a running job can be switched to " + requestableModes)
		case counters.Requestable(*mode) && *mode != parsed:
			return fmt.Errorf("the mode is given as %s too", *mode)
		}
		*mode = parsed
		return nil
	}
}

// settingText names the queries only if they were asked about, and then the mode too, since under spin they do not sleep.
func settingText(s live.Setting, request live.Request) string {
	return counters.ModeText(s.Devices) + textIf(request.Queries != 0, ", queries "+s.Queries.String())
}
