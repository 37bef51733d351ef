package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/cudactx/cudactx/internal/node"
	"github.com/cudactx/cudactx/internal/shim"
)

const (
	nodeUsage = `Usage:
  cudactx node on [--sync POLICY] [--queries sleep|spin]
  cudactx node off
  cudactx node status [--json]

Turns the shim on or off for every program that starts on this machine, however it is started.
"cudactx node on --help" says more.
`
	nodeOnSummary = "Adds one line to " + shim.PreloadFile + ". Every program on this machine then loads a small library\n" +
		"from " + string(node.Dir) + ", which loads the shim if the program loads the CUDA driver.\n" +
		"A job's " + syncVariable + ", " + shim.DisableVariable + " and \"cudactx run\" beat the node's policy. If the node\n" +
		"is on already, it gets this release's shim, and keeps the settings that are not given. It needs root."
	nodeOffSummary    = "Removes that line, so that no process gets the shim from now on. It needs root."
	nodeStatusSummary = "Says whether the node is on, with which policy and release, and whether that works.\n" +
		"It exits with 1 if the node is on and does not work."
)

// switchNode is the subcommand "node".
func switchNode(ctx context.Context, w world, args []string) exitCode {
	action := ""
	if len(args) > 0 {
		action = args[0]
	}
	set := flag.NewFlagSet("node "+action, flag.ContinueOnError)
	switch {
	case action == "on":
		return turnNodeOn(ctx, w, set, args[1:])
	case action == "off":
		return turnNodeOff(w, set, args[1:])
	case action == "status":
		asJSON := set.Bool("json", false, "print a versioned JSON report instead of text")
		if code, goOn := w.parse(set, args[1:], "", nodeStatusSummary); !goOn {
			return code
		}
		status, err := node.Read(ctx)
		return showNode(w, status, err, *asJSON)
	case slices.Contains([]string{"--help", "-help", "-h"}, action):
		return w.emit(func(out io.Writer) { fmt.Fprint(out, nodeUsage) })
	default:
		fmt.Fprint(w.stderr, "cudactx: want on, off or status after \"node\"\n", nodeUsage)
		return exitUsage
	}
}

func turnNodeOn(ctx context.Context, w world, set *flag.FlagSet, args []string) exitCode {
	options := w.launchOptions(ctx)
	set.Func("sync", "the node's `POLICY`, such as \"block\" or \"adaptive,0=spin\"; without one it is adaptive", syncFlag(&options.Policy))
	set.Var(&options.Queries, "queries", queriesUsage)
	if code, goOn := w.parse(set, args, "", nodeOnSummary); !goOn {
		return code
	}
	if err := node.CheckRights(); err != nil { // before the driver is started for nothing
		return w.fail(err)
	}
	modes, err := options.Modes()
	if err != nil {
		return w.fail(err)
	}
	status, err := node.On(ctx, shim.Settings{Modes: modes, Queries: options.Queries}, version())
	return showNode(w, status, err, false)
}

func turnNodeOff(w world, set *flag.FlagSet, args []string) exitCode {
	if code, goOn := w.parse(set, args, "", nodeOffSummary); !goOn {
		return code
	}
	if err := node.Off(); err != nil {
		return w.fail(err)
	}
	return w.emit(func(out io.Writer) {
		fmt.Fprintln(out, "The node is off, also for the new processes of running jobs.")
		fmt.Fprintln(out, "Processes that have the shim keep it. To make those spin again: cudactx set --all --sync spin")
	})
}

// showNode prints the status, or the error that there is in its place.
func showNode(w world, status node.Status, err error, asJSON bool) exitCode {
	r := &report{Format: reportFormat, Command: "node", Version: version()}
	if err == nil {
		r.Node = &status
	}
	if status.Problem != "" {
		err = errors.New("the node is on, but does not work: " + status.Problem)
	}
	r.Error = describeError(err)
	code := w.emit(func(out io.Writer) {
		if asJSON {
			printJSON(out, r)
		} else if r.Node != nil {
			printNode(out, status)
		}
	})
	if err != nil {
		return w.fail(err)
	}
	return code
}

func printNode(out io.Writer, status node.Status) {
	if !status.On {
		fmt.Fprintln(out, "The node is off.")
		return
	}
	release, works := cmp.Or(plain(status.Release), "unknown"), "no"
	if status.Release != version() {
		release += `; "cudactx node on" replaces it with ` + version()
	}
	if status.Works {
		works = `yes, programs start with it; "cudactx check" tries the driver`
	}
	fmt.Fprintln(out, "The node is on.")
	printRows(out, []string{
		"Policy:\t" + cmp.Or(status.Policy, "the default"), "Queries:\t" + cmp.Or(status.Queries, "spin"), "Release:\t" + release, "Works:\t" + works,
	})
}
