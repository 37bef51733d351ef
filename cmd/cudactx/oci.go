package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cudactx/cudactx/internal/oci"
	"github.com/cudactx/cudactx/internal/shim"
)

// systemLog is the socket of the system log, which tests replace.
var systemLog = "/dev/log"

func newOCICommand() *cobra.Command {
	var opts oci.Options
	cmd := &cobra.Command{
		Use:   "oci [flags] -- RUNTIME [ARG...]",
		Short: "Load the shim into every GPU container, in front of its runtime",
		Long: `This becomes a container runtime, such as runc or crun, with its arguments unchanged. ` +
			`If they start a container that has a GPU, that first gets the shim. ` +
			`After any failure, even a mistake in these flags, the container starts untouched and the system log says why. ` +
			`To try the flags, give the runtime no arguments.`,
		DisableFlagParsing: true, // cobra would stop at a mistake
		ValidArgsFunction:  completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, runtime := cutAtDashes(args)
			mistake := parseOCIFlags(cmd.Flags(), own, runtime)
			// An engine always gives the runtime arguments, and a mistake here must not stop its containers.
			if mistake != nil && len(runtime) <= 1 {
				return syntaxError{mistake}
			}
			opts.Off, opts.NodeDevices = shim.Disabled(), devicesFromChild(cmd.Context())
			if mistake != nil && !opts.Off {
				oci.Log(systemLog, fmt.Sprintf("containers start untouched, since the flags of \"cudactx oci\" are wrong: %v", spellAsTyped(mistake, cmd, own)))
				opts.Off = true
			}
			return runOCI(opts, runtime)
		},
	}
	addFlags(cmd, syncFlag(&opts.Policy, asForRun), queriesFlag(&opts.Queries, asForRun))
	return cmd
}

// parseOCIFlags reads the words before "--". It returns pflag.ErrHelp for --help, as pflag does.
func parseOCIFlags(set *pflag.FlagSet, own, runtime []string) error {
	set.SetInterspersed(false)
	if err := set.Parse(own); err != nil {
		return err
	}
	if set.Changed("help") {
		return pflag.ErrHelp
	}
	if set.NArg() > 0 || len(runtime) == 0 {
		return errors.New("name the runtime after --, as in: cudactx oci --sync adaptive -- /usr/bin/runc")
	}
	return nil
}

// runOCI returns only if the runtime does not start.
func runOCI(opts oci.Options, runtime []string) error {
	if err := opts.Prepare(runtime[1:]); err != nil {
		oci.Log(systemLog, err.Error())
	}
	return become(runtime, os.Environ())
}
