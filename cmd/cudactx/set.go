package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

const setSummary = "Moves running jobs between the modes adaptive, block and spin, within a wait or two.\n" +
	"It reaches the devices that were started in adaptive or block under the shim. What it\n" +
	"cannot switch gets an error and is left alone, and the rest is switched all the same."

// setModes is the subcommand "set".
func setModes(w world, args []string) exitCode {
	const choices = "adaptive, block or spin"
	var mode flags.Mode
	set := flag.NewFlagSet("set", flag.ContinueOnError)
	set.Func("sync", "the `MODE`: "+choices, func(text string) error {
		parsed, err := flags.ParseMode(text)
		if policy, policyErr := flags.Parse(text); err != nil && policyErr == nil && policy.String() != "" {
			return errors.New("a running job takes one mode for all its devices: " + choices)
		}
		switch {
		case err != nil:
			return err
		case !counters.Requestable(parsed):
			return errors.New("a running job can be switched to " + choices)
		case counters.Requestable(mode) && mode != parsed:
			return fmt.Errorf("the mode is given as %s too", mode)
		}
		mode = parsed
		return nil
	})
	pids, code, goOn := w.parsePIDs(set, args, "PID...", setSummary)
	if !goOn {
		return code
	}
	if !counters.Requestable(mode) || len(pids) == 0 {
		return w.misuse(set, errors.New("name a mode and a process, as in: cudactx set --sync block 4242"))
	}
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(pids))) {
		before, after, err := live.SetMode(pid, mode)
		if after != nil {
			code = max(code, w.emit(func(out io.Writer) {
				fmt.Fprintf(out, "process %d: %s (was %s)\n", pid, counters.ModeText(after), counters.ModeText(before))
			}))
		}
		if err != nil {
			printError(w.stderr, err)
			code = exitFailed
		}
	}
	return code
}
