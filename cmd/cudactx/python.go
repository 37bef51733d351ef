package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim"
)

// pythonCommand is the subcommand behind cudactx.enable in Python. It is private to that
// module, which comes in the same wheel, so the help leaves it out.
const pythonCommand = "python-enable"

func newPythonCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:   pythonCommand,
		Short: "Tell the Python module how to load the shim",
		Args:  noArguments,
		RunE:  func(cmd *cobra.Command, _ []string) error { return enableForPython(cmd.Context(), w, cmd.InOrStdin()) },
	}
}

// enableForPython reads a policy, and tells the module what to do. The answer is a list of
// pairs, a verb and its text, each ended by a zero byte, since paths need not be UTF-8:
//
//	start   (empty) whatever a preloaded library has printed runs into this verb, and no other
//	refuse  the policy is bad; raise this message
//	warn    show this message
//	set     NAME=value for the environment
//	unset   NAME
//	load    the shim's path
//	done    (empty) the answer is whole
func enableForPython(ctx context.Context, w world, input io.Reader) error {
	return w.emit(func(out io.Writer) {
		tell := func(verb string, texts ...string) {
			for _, text := range texts {
				fmt.Fprintf(out, "%s\x00%s\x00", verb, text)
			}
		}
		tell("start", "")
		options := launch.Options{ListDevices: devicesFromChild(ctx), Warn: func(warning string) { tell("warn", plain(warning)) }}
		environ, err := environFor(options, input)
		switch {
		case err == nil:
			if dir, found := environ.Preloaded(); found {
				tell("load", dir.Shim())
			}
			change := launch.ChangeTo(environ)
			for _, variable := range change.Set() {
				tell("set", variable.Name+"="+variable.Value)
			}
			tell("unset", change.Unset()...)
		case kindOf(err) == kindUsage:
			tell("refuse", summarize(err))
		default:
			tell("warn", "this program runs untouched: "+plain(whyNoShim(err)))
		}
		tell("done", "")
	})
}

func environFor(options launch.Options, policy io.Reader) (shim.Environment, error) {
	text, err := io.ReadAll(policy)
	if err != nil {
		return nil, err
	}
	if options.Policy, err = flags.Parse(string(text)); err != nil {
		return nil, err
	}
	return options.ProgramEnviron()
}
