// Command cudactx runs programs with waits that sleep, shows and switches running ones,
// checks that a sync policy works, and measures the modes. Run "cudactx --help".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/cudactx/cudactx/internal/launch"
)

const overview = `cudactx stops waiting for a GPU from burning a CPU core, and finds the mode to use.

Usage:
  cudactx run   [flags] -- PROGRAM [ARG...]
                          run any CUDA program, with waits that sleep
  cudactx env   [flags]   print the variables that do the same, for a shell or a scheduler
  cudactx node on [flags] | off | status
                          do the same for every program on this machine
  cudactx oci   [flags] -- RUNTIME [ARG...]
                          stand in front of a container runtime, for every GPU container
  cudactx ps    [flags] [PID...]
                          what each running job saves, or why it does not
  cudactx set   [--sync MODE] [--queries sleep|spin] PID... | --all
                          switch running jobs to adaptive, block or spin
  cudactx export --listen ADDRESS
                          serve the node's jobs and savings to Prometheus
  cudactx info  [flags]   the driver, the devices, and the mode a policy gives each
  cudactx check [flags]   apply a policy, run a kernel on each device, verify the mode
  cudactx bench [flags]   measure latency and CPU of every mode, and recommend one
  cudactx bench [flags] -- PROGRAM [ARG...]
                          measure what "run" does for your own program
  cudactx bench --pid PID measure what sleeping costs a running job
  cudactx --version

"cudactx COMMAND --help" lists a command's flags.

Environment:
  CUDACTX_SYNC      a policy, such as "block,0=spin"; it beats --sync
  CUDACTX_LIBRARY   the driver that cudactx itself loads, as an absolute path
  CUDACTX_CACHE     the directory for the shim's files, where they are not installed
  CUDACTX_DISABLE   1 makes run, env, oci and a preloaded shim step aside

Exit codes:
  0    success
  1    the driver or a device failed, the time ran out, or output was lost
  2    bad usage or a bad policy
  3    no driver or no GPU on this machine
  130  interrupted
"run" exits as its program does, or with 126 if that cannot be run, and 127 if it is missing.
`

// world is the command's surroundings, which tests replace.
type world struct {
	stdout, stderr io.Writer
	terminal       bool  // stderr is one
	root           fs.FS // for the CPU quota and the MPS daemon
}

// command is a subcommand, with its flags as fields.
type command interface {
	summary() string
	declare(*flag.FlagSet)
	run(context.Context, *invocation) error
	print(io.Writer, *report)
}

func main() {
	os.Exit(int(run(context.Background(), world{os.Stdout, os.Stderr, isTerminal(os.Stderr), os.DirFS("/")}, os.Args[1:])))
}

func run(ctx context.Context, w world, args []string) exitCode {
	if len(args) == 0 {
		fmt.Fprint(w.stderr, overview)
		return exitUsage
	}
	switch name := args[0]; name {
	case "run":
		return runProgram(ctx, w, args[1:])
	case "ps":
		return listProcesses(ctx, w, args[1:])
	case "set":
		return setModes(w, args[1:])
	case "export":
		return exportMetrics(ctx, w, args[1:])
	case "env":
		return printEnvironment(ctx, w, args[1:])
	case "node":
		return switchNode(ctx, w, args[1:])
	case "oci":
		return wrapRuntime(w, args[1:])
	case "info":
		return runCommand(ctx, w, name, new(infoCommand), args[1:])
	case "check":
		return runCommand(ctx, w, name, new(checkCommand), args[1:])
	case "bench":
		return runCommand(ctx, w, name, new(benchCommand), args[1:])
	case pythonCommand:
		return enableForPython(ctx, w, os.Stdin)
	case launch.DevicesCommand:
		return answerDevices(ctx, w)
	case shimWaitCommand:
		return waitUnderShim(ctx, w, args[1:])
	case "--version", "-version", "version":
		return w.emit(func(out io.Writer) { fmt.Fprintln(out, "cudactx", version()) })
	case "--help", "-help", "-h", "help":
		if name == "help" && len(args) > 1 {
			return run(ctx, w, []string{args[1], "--help"})
		}
		return w.emit(func(out io.Writer) { fmt.Fprint(out, overview) })
	default:
		fmt.Fprintf(w.stderr, "cudactx: unknown command %q; the commands are run, env, node, oci, ps, set, export, info, check and bench\n", name)
		return exitUsage
	}
}

func runCommand(ctx context.Context, w world, name string, c command, args []string) exitCode {
	runtime.UnlockOSThread()
	// Not for "run", whose program must find the signals as the caller left them.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills

	in := &invocation{world: w, report: report{Format: reportFormat, Command: name, Version: version()}}
	set := flag.NewFlagSet(name, flag.ContinueOnError)
	in.declare(set)
	c.declare(set)
	operands := ""
	if name == "bench" {
		operands = "[" + programOperands + "]"
	}
	if code, goOn := w.parse(set, args, operands, c.summary()); !goOn {
		return code
	}
	in.operands = set.Args()
	set.Visit(func(f *flag.Flag) { in.given = append(in.given, f.Name) })
	in.report.Simulated = in.simulated > 0
	return in.finish(c, c.run(ctx, in))
}

// parse reads a subcommand's flags, or prints its help or the mistake. operands
// describes what may follow the flags, if anything.
func (w world) parse(set *flag.FlagSet, args []string, operands, summary string) (code exitCode, goOn bool) {
	set.SetOutput(io.Discard)
	err := set.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		return w.emit(func(out io.Writer) { printHelp(out, set, operands, summary) }), false
	}
	// Where a program is optional, a word without "--" before it is more likely a mistake.
	afterDashes := set.NArg() < len(args) && args[len(args)-set.NArg()-1] == "--"
	if err == nil && set.NArg() > 0 && operands != programOperands && (operands == "" || !afterDashes) {
		err = fmt.Errorf("unexpected argument %q", set.Arg(0))
		if operands != "" {
			err = fmt.Errorf("%w; to measure a program, put -- before it", err)
		}
	}
	if err != nil {
		return w.misuse(set, err), false
	}
	return exitOK, true
}

// misuse prints a mistake in a subcommand's arguments.
func (w world) misuse(set *flag.FlagSet, err error) exitCode {
	printError(w.stderr, fmt.Errorf("%w\nsee \"cudactx %s --help\"", err, set.Name()))
	return exitUsage
}

func printHelp(out io.Writer, set *flag.FlagSet, operands, summary string) {
	fmt.Fprintf(out, "Usage: cudactx %s\n\n%s\n\nFlags:\n", strings.TrimSpace(set.Name()+" [flags] "+operands), summary)
	set.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(out, "  %s\n        %s\n", strings.TrimSpace("--"+f.Name+" "+value), strings.ReplaceAll(usage, "\n", "\n        "))
	})
}
