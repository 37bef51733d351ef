// Command cudactx runs programs with waits that sleep, shows and switches running ones,
// checks that a sync policy works, and measures the modes. Run "cudactx --help".
//
// Each subcommand has a file with its options, a constructor and a run function. The help, the
// completions, the man pages and docs/commands.md are all made from what the constructors return.
package main

//go:generate go run . internal-manual --reference ../../docs/commands.md

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/printable/terminal"
)

// world is the command's surroundings, which tests replace.
type world struct {
	stdout, stderr io.Writer
	terminal       bool  // whether stderr is a terminal, and so can show progress
	root           fs.FS // the machine's files, for the CPU quota and the MPS daemon
}

func init() {
	// run and oci must start a program from the process's first thread, so main stays on that thread.
	runtime.LockOSThread()
	cobra.EnableCommandSorting = false // the help lists the commands in the order in which they are added
}

func main() {
	os.Exit(int(run(context.Background(), world{os.Stdout, os.Stderr, terminal.Is(os.Stderr), os.DirFS("/")}, os.Args[1:])))
}

// run carries out a command line. It is the one place that prints a command's error and chooses the exit code.
func run(ctx context.Context, w world, args []string) exitCode {
	root := newRootCommand(w, args)
	if len(args) == 0 {
		printHelp(w.stderr, root)
		return exitUsage
	}
	var helpErr error // cobra's help function cannot return one
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { helpErr = w.showHelp(cmd) })
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err = errors.Join(err, helpErr); err == nil {
		return exitOK
	}
	var mistake syntaxError
	if errors.As(err, &mistake) {
		err = mistake.explain(cmd, args)
	}
	printError(w.stderr, err)
	return exitCodeOf(err)
}

// newRootCommand defines the whole command. typed is the command line, which run looks at to catch mistakes.
func newRootCommand(w world, typed []string) *cobra.Command {
	var showVersion bool
	root := &cobra.Command{
		Use:   "cudactx COMMAND",
		Short: "Stop waiting for a GPU from burning a CPU core",
		Long: `A thread that waits for an NVIDIA GPU normally burns a whole CPU core. cudactx makes it sleep, with a small library, ` +
			`the shim, that it loads into the program. A policy, such as "block" or "adaptive,0=spin", gives each GPU its mode of waiting. ` +
			`If --sync is repeated, the later policy wins on the devices that it covers.` + "\n\n" +
			`"cudactx help COMMAND" describes a command, and "cudactx --version" prints the version.`,
		Args: noSubcommand,
		RunE: func(*cobra.Command, []string) error {
			if !showVersion {
				return syntaxErrorf("name a command")
			}
			return w.showVersion()
		},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().BoolVar(&showVersion, "version", false, "Print the version.")
	root.SetOut(w.stdout)
	root.SetErr(w.stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return syntaxError{err} })
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.SetHelpCommand(newHelpCommand(w))
	root.AddCommand(
		newRunCommand(w, typed), newEnvCommand(w), newNodeCommand(w), newOCICommand(),
		newPSCommand(w), newSetCommand(w), newExportCommand(w),
		newInfoCommand(w), newCheckCommand(w), newBenchCommand(w), newCompletionCommand(w),
	)
	// The help and the completions leave these out.
	for _, helper := range []*cobra.Command{newVersionCommand(w), newPythonCommand(w), newDevicesCommand(w), newShimWaitCommand(w), newManualCommand()} {
		helper.Hidden = true
		root.AddCommand(helper)
	}
	return root
}

// untilInterrupted returns a context that Ctrl-C or SIGTERM cancels; a second one kills the process.
// It also frees main from the first thread. run and oci must not call it, since their
// program has to find the signals as the caller left them.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	runtime.UnlockOSThread()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
