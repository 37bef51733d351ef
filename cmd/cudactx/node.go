package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/node"
	"github.com/cudactx/cudactx/internal/shim"
)

func newNodeCommand(w world) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node on|off|status",
		Short: "Load the shim into every CUDA program on this machine",
		Long:  `These commands control the shim for every program that starts on this machine. "on" and "off" need root.`,
		Args:  noSubcommand,
		RunE:  func(*cobra.Command, []string) error { return syntaxErrorf(`want on, off or status after "node"`) },
	}
	cmd.AddCommand(newNodeOnCommand(w), newNodeOffCommand(w), newNodeStatusCommand(w))
	return cmd
}

func newNodeOnCommand(w world) *cobra.Command {
	opts := launch.Options{Warn: w.warn}
	cmd := &cobra.Command{
		Use:   "on [flags]",
		Short: "Give the shim to every program that starts from now on",
		Long: `This adds one line to "` + shim.PreloadFile + `", for a small library in "` + string(node.Dir) + `" that loads the shim when a program loads the CUDA driver. ` +
			`A job's CUDACTX_SYNC, CUDACTX_DISABLE and "cudactx run" beat the node's policy. ` +
			`A node that is on already gets this release's shim, and keeps the settings that are not given.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.ListDevices = devicesFromChild(cmd.Context())
			return runNodeOn(cmd.Context(), w, opts)
		},
	}
	addFlags(cmd, syncFlag(&opts.Policy, asForRun), queriesFlag(&opts.Queries, asForRun))
	return cmd
}

func newNodeOffCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:   "off",
		Short: "Give the shim to no more programs",
		Long:  "This removes that line. Running processes keep the shim.",
		Args:  noArguments,
		RunE:  func(*cobra.Command, []string) error { return runNodeOff(w) },
	}
}

func newNodeStatusCommand(w world) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [flags]",
		Short: "Say whether the node is on, and whether that works",
		Long:  "This says whether the node is on, and with which policy and release. It exits with 1 if the node is on and does not work.",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := node.Read(cmd.Context())
			return showNode(w, status, err, asJSON)
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runNodeOn(ctx context.Context, w world, opts launch.Options) error {
	if err := node.CheckRights(); err != nil { // before the driver is started for nothing
		return err
	}
	modes, err := opts.Modes()
	if err != nil {
		return err
	}
	status, err := node.On(ctx, shim.Settings{Modes: modes, Queries: opts.Queries}, version())
	return showNode(w, status, err, false)
}

func runNodeOff(w world) error {
	if err := node.Off(); err != nil {
		return err
	}
	return w.emit(func(out io.Writer) {
		fmt.Fprintln(out, "The node is off, also for the new processes of running jobs.")
		fmt.Fprintln(out, "Processes that have the shim keep it. To make those spin again: cudactx set --all --sync spin")
	})
}

// showNode prints the status. If err says that there is none, only the JSON report is printed.
func showNode(w world, status node.Status, err error, asJSON bool) error {
	r := newReport("node")
	if err == nil {
		r.Node = &status
	}
	if status.Problem != "" {
		err = errors.New("the node is on, but does not work: " + status.Problem)
	}
	r.Error = describeError(err)
	writeErr := w.emit(func(out io.Writer) {
		if asJSON {
			printJSON(out, &r)
		} else if r.Node != nil {
			printNode(out, status)
		}
	})
	return errors.Join(writeErr, err)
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
