package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/launch"
)

type envOptions struct {
	launch.Options
	format launch.Format
}

func newEnvCommand(w world) *cobra.Command {
	var opts envOptions
	cmd := &cobra.Command{
		Use:   "env [flags]",
		Short: "Print the variables that load the shim, for a shell or a scheduler",
		Long: `This prints the variables that give the shim to every program started with them. ` +
			`Where the shim cannot be used, it only removes an inherited one, and still exits with 0; "cudactx run -- true" then says why.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.ListDevices, opts.KeepsSelectors = devicesFromChild(cmd.Context()), true
			return runEnv(w, opts)
		},
	}
	addFlags(cmd,
		valueFlag{name: "format", placeholder: "sh|slurm|modulefile", defaultValue: "sh", parse: opts.format.Set,
			usage: `Write for a shell's "eval", Slurm's "TaskProlog", or the "module" command.`},
		syncFlag(&opts.Policy, asForRun),
		queriesFlag(&opts.Queries, asForRun),
	)
	return cmd
}

func runEnv(w world, opts envOptions) error {
	environ, err := opts.Environ()
	if err != nil {
		environ = launch.Untouched()
	}
	lines := opts.format.Script(launch.ChangeTo(environ), launch.ChangeTo(launch.Untouched()))
	// The job did not ask for the shim, so it hears only of a mistake of its own.
	if errors.As(err, new(launch.SettingError)) {
		notice := "cudactx: this job runs untouched: " + plain(whyNoShim(err))
		if opts.format == launch.Slurm {
			lines = append(lines, launch.SlurmMessage(notice))
		} else {
			fmt.Fprintln(w.stderr, notice)
		}
	}
	return w.emit(func(out io.Writer) {
		for _, line := range lines {
			fmt.Fprintln(out, line)
		}
	})
}
