package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
)

const (
	runSummary = "Becomes the program, with the shim, a small library that joins the CUDA driver.\n" +
		"That gives every CUDA context its device's mode, and under block and adaptive makes the\n" +
		"program's waits sleep. Child processes inherit it. Where that cannot be done, one line\n" +
		"says why, and the program runs untouched."
	queriesUsage = "`sleep|spin`: whether a thread that does nothing but query the GPU sleeps between\n" +
		"its queries; they spin unless asked, since some such loops also serve a network"
	programOperands = "-- PROGRAM [ARG...]"
	syncVariable    = launch.SyncVariable
)

// A program must be started from the first thread, so main stays on that. The other
// subcommands leave it.
func init() { runtime.LockOSThread() }

// runProgram is the subcommand "run". It returns only if the program does not start.
func runProgram(ctx context.Context, w world, args []string) exitCode {
	options := w.launchOptions(ctx)
	set := flag.NewFlagSet("run", flag.ContinueOnError)
	declareShimFlags(set, &options)
	set.BoolVar(&options.FullCommand, "full-command", false, "put the whole command line into the report, with any secrets in it")
	set.BoolVar(&options.Report, "report", false, "have each process that used CUDA print its waits when it exits")
	strict := set.Bool("strict", false, "fail, rather than run the program untouched")
	quiet := set.Bool("quiet", false, "for jobs that did not ask for the shim: whatever goes wrong, run the program untouched,\n"+
		"and print nothing unless its own "+syncVariable+" is bad")
	if code, goOn := w.parse(set, args, programOperands, runSummary); !goOn {
		return code
	}
	if *quiet && *strict {
		return w.misuse(set, errors.New("--quiet runs the program whatever goes wrong, and --strict does not; give only one"))
	}
	words := set.Args()
	if err := checkProgram(args[:len(args)-len(words)], words); err != nil {
		printError(w.stderr, err)
		return exitUsage
	}

	if *quiet {
		options.Warn = nil
	}
	environ, err := options.Environ()
	switch {
	case err == nil:
		return w.become(launch.BindForApptainer(words, environ), environ)
	case errors.Is(err, launch.ErrDisabled): // also with --strict: the off switch must stop no job
	case *quiet && !errors.As(err, new(launch.SettingError)):
	case *strict || (kindOf(err) == kindUsage && !*quiet):
		return w.fail(err)
	default:
		if _, findErr := launch.Find(words[0]); findErr == nil { // otherwise nothing runs, and Become says why
			printError(w.stderr, fmt.Errorf("%q runs untouched: %s", words[0], whyNoShim(err)))
		}
	}
	return w.become(words, launch.Untouched())
}

// launchOptions returns those that ask a child for the devices, and print warnings.
func (w world) launchOptions(ctx context.Context) launch.Options {
	return launch.Options{
		ListDevices: func() ([]flags.Device, error) { return launch.DevicesFromChild(ctx) },
		Warn:        func(warning string) { fmt.Fprintln(w.stderr, "cudactx: warning:", plain(warning)) },
	}
}

// answerDevices is the child of [launch.DevicesFromChild].
func answerDevices(ctx context.Context, w world) exitCode {
	if err := launch.AnswerDevices(ctx, w.stdout); err != nil {
		return w.fail(err)
	}
	return exitOK
}

// become replaces this process with a program. If that fails, it says why, and returns a shell's exit code.
func (w world) become(words, environ []string) exitCode {
	err := launch.Become(words, environ)
	printError(w.stderr, err)
	if errors.Is(err, launch.ErrNotFound) {
		return exitNotFound
	}
	return exitCannotRun
}

// declareShimFlags declares those that run and env share.
func declareShimFlags(set *flag.FlagSet, options *launch.Options) {
	set.Func("sync", "the `POLICY`, such as \"block\" or \"adaptive,0=spin\"; "+syncVariable+" beats it,\nand without either it is adaptive", syncFlag(&options.Policy))
	set.Var(&options.Queries, "queries", queriesUsage)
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

// checkProgram catches a flag's value that would be taken for the program. before holds the
// arguments that were read as flags, and words the rest. Whatever follows "--" is the program.
func checkProgram(before, words []string) error {
	if len(words) == 0 {
		return errors.New("name a program, as in: cudactx run -- python train.py")
	}
	last := ""
	if len(before) > 0 {
		last = before[len(before)-1]
	}
	if last == "--" || len(words) == 1 {
		return nil
	}
	// true, false and yes are programs too, but nobody gives them another as an argument.
	isSwitch := slices.Contains([]string{"--report", "-report", "--strict", "-strict", "--quiet", "-quiet"}, last)
	if isSwitch && slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "1", "0"}, strings.ToLower(words[0])) {
		return fmt.Errorf("%[1]s takes no value, so %[2]q would be the program; write \"cudactx run %[1]s -- PROGRAM\", or leave %[1]s out", last, words[0])
	}
	// A mode may be a program's name too, as spin is.
	if policy, err := flags.Parse(words[0]); err == nil && policy.String() != "" {
		if _, err := launch.Find(words[0]); err != nil {
			return fmt.Errorf("%q is a policy, not a program; write: cudactx run --sync %q -- PROGRAM", words[0], policy)
		}
	}
	return nil
}
