package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/cudactx/cudactx/internal/launch"
)

const envSummary = "Prints the variables that give the shim to every program started with them, as in:\n" +
	"    eval \"$(cudactx env)\"\n" +
	"They replace a shim that was inherited. Where the shim cannot be used, the output only removes\n" +
	"an inherited one, and the exit code is still 0. \"cudactx run -- true\" then says why."

// printEnvironment is the subcommand "env".
func printEnvironment(ctx context.Context, w world, args []string) exitCode {
	options := w.launchOptions(ctx)
	options.KeepsSelectors, options.Warn = true, nil
	var format launch.Format
	set := flag.NewFlagSet("env", flag.ContinueOnError)
	declareShimFlags(set, &options)
	set.Var(&format, "format", "`sh|slurm|modulefile`: for a shell's eval, Slurm's TaskProlog, or the module command")
	if code, goOn := w.parse(set, args, "", envSummary); !goOn {
		return code
	}

	environ, err := options.Environ()
	if err != nil {
		environ = launch.Untouched()
	}
	lines := format.Script(launch.ChangeTo(environ), launch.ChangeTo(launch.Untouched()))
	// The job did not ask for the shim, so it hears only of a mistake of its own.
	if errors.As(err, new(launch.SettingError)) {
		notice := "cudactx: this job runs untouched: " + plain(whyNoShim(err))
		if format == launch.Slurm {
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
