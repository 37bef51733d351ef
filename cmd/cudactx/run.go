package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
)

type runOptions struct {
	launch.Options
	strict, quiet bool
}

// newRunCommand needs the command line as it was typed, to see which word came just before the program.
func newRunCommand(w world, typed []string) *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Run a CUDA program with waits that sleep",
		Long: `This becomes the program, with the same process ID and with the shim loaded, and passes on every argument after its name. ` +
			`Child processes inherit the shim. ` +
			`Where the shim cannot be used, one line says why and the program runs untouched. A bad policy runs nothing.`,
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, words []string) error {
			if opts.quiet && opts.strict {
				return syntaxErrorf("--quiet runs the program whatever goes wrong, and --strict does not; give only one")
			}
			if err := checkProgram(cmd, typed[len(typed)-len(words)-1], words); err != nil {
				return usageError{err}
			}
			opts.ListDevices = devicesFromChild(cmd.Context())
			return runProgram(w, opts, words)
		},
	}
	cmd.Flags().SetInterspersed(false) // the flags after the program's name are the program's
	addFlags(cmd,
		syncFlag(&opts.Policy, `Use this policy. CUDACTX_SYNC beats it, and without either the mode is "adaptive".`),
		queriesFlag(&opts.Queries, "Choose whether a thread that only queries the GPU sleeps between queries. By default it spins, since it may also serve a network."),
	)
	cmd.Flags().BoolVar(&opts.Report, "report", false, "Have each process that used CUDA print its waits when it exits. Go programs, and processes that are killed or call \"_exit\", cannot.")
	cmd.Flags().BoolVar(&opts.FullCommand, "full-command", false, "Put the whole command line into that report, with any secrets in it.")
	cmd.Flags().BoolVar(&opts.strict, "strict", false, "Fail instead of running the program untouched.")
	cmd.Flags().BoolVar(&opts.quiet, "quiet", false, "Run the program whatever goes wrong, and print nothing unless its own CUDACTX_SYNC is bad.")
	return cmd
}

// runProgram returns only if the program does not start.
func runProgram(w world, opts runOptions, words []string) error {
	if !opts.quiet {
		opts.Warn = w.warn
	}
	environ, err := opts.Environ()
	switch {
	case err == nil:
		return become(launch.BindForApptainer(words, environ), environ)
	case errors.Is(err, launch.ErrDisabled): // also with --strict: the off switch must stop no job
	case opts.quiet && !errors.As(err, new(launch.SettingError)): // the job has made no mistake of its own
	case opts.strict, !opts.quiet && kindOf(err) == kindUsage:
		return err
	default:
		if _, findErr := launch.Find(words[0]); findErr == nil { // otherwise nothing runs, and become says why
			printError(w.stderr, fmt.Errorf("%q runs untouched: %s", words[0], whyNoShim(err)))
		}
	}
	return become(words, launch.Untouched())
}

// become replaces this process with a program. If that fails, its error has the exit code that a shell would give.
func become(words, environ []string) error {
	err := launch.Become(words, environ)
	if errors.Is(err, launch.ErrNotFound) {
		return exitError{err, exitNotFound}
	}
	return exitError{err, exitCannotRun}
}

// whyNoShim puts an error of the launcher on one line, since it goes into every job's log.
func whyNoShim(err error) string {
	if errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice) {
		return `no CUDA driver or GPU here ("cudactx info" says why)`
	}
	var lines []string
	for line := range strings.Lines(summarize(err)) {
		lines = append(lines, strings.TrimPrefix(strings.TrimSpace(line), "cudactx: "))
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), ":; ", ": ")
}

// checkProgram catches a flag's value that would be taken for the program. words are the program and
// its arguments, and previous is the word before them. Whatever follows "--" is the program.
func checkProgram(cmd *cobra.Command, previous string, words []string) error {
	if len(words) == 0 {
		return errors.New("name a program, as in: cudactx run -- python train.py")
	}
	if previous == "--" || len(words) == 1 {
		return nil
	}
	// true, false and yes are programs too, but nobody gives them another as an argument.
	name, isFlag := strings.CutPrefix(previous, "--")
	_, notBoolean := cmd.Flags().GetBool(name)
	isSwitch := isFlag && notBoolean == nil
	if isSwitch && slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "1", "0"}, strings.ToLower(words[0])) {
		return fmt.Errorf("%[1]s takes no value, so %[2]q would be the program; write \"cudactx run %[1]s -- PROGRAM\", or leave %[1]s out", previous, words[0])
	}
	// A mode may be a program's name too, as spin is.
	if policy, err := flags.Parse(words[0]); err == nil && policy.String() != "" {
		if _, err := launch.Find(words[0]); err != nil {
			return fmt.Errorf("%q is a policy, not a program; write: cudactx run --sync %q -- PROGRAM", words[0], policy)
		}
	}
	return nil
}
