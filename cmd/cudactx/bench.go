package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// benchName is the "command" in the reports of all three kinds of bench.
const benchName = "bench"

// newBenchCommand returns the parent of the three kinds. It runs only if none is named, and then picks one.
func newBenchCommand(w world) *cobra.Command {
	waits, program, job := newBenchWaitsCommand(w), newBenchProgramCommand(w), newBenchJobCommand(w)
	cmd := &cobra.Command{
		Use:   "bench [waits|program|job] [flags]",
		Short: "Measure the modes, and recommend one",
		Long: `Each kind measures something and recommends a mode. Ctrl-C prints what has been measured. ` +
			`The kind may be left out: "-- PROGRAM" means "program", --pid means "job", and anything else means "waits".`,
		DisableFlagParsing: true, // the kind does that
		ValidArgsFunction:  completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, words := cutAtDashes(args)
			isPID := func(word string) bool { return word == "--pid" || strings.HasPrefix(word, "--pid=") }
			switch {
			case len(words) > 0:
				return runBenchKind(cmd, program, args)
			case slices.ContainsFunc(own, isPID):
				return runBenchKind(cmd, job, args)
			default:
				return runBenchKind(cmd, waits, args)
			}
		},
	}
	cmd.AddCommand(waits, program, job)
	for _, kind := range cmd.Commands() {
		// cobra must know which flags take a value, or it would find the kind "job" in "--json --svg job".
		cmd.Flags().AddFlagSet(kind.Flags())
	}
	cmd.SetFlagErrorFunc(explainBenchFlag)
	return cmd
}

// runBenchKind runs a kind as cobra would have, if it had been named.
func runBenchKind(parent, kind *cobra.Command, args []string) error {
	kind.SetContext(parent.Context())
	if err := kind.ParseFlags(args); err != nil {
		return explainBenchFlag(kind, err) // this wraps pflag.ErrHelp too, for which cobra prints the help
	}
	if err := kind.ValidateArgs(kind.Flags().Args()); err != nil {
		return err
	}
	return kind.RunE(kind, kind.Flags().Args())
}

// explainBenchFlag says so if a flag that one kind does not know belongs to another.
func explainBenchFlag(kind *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) {
		for _, other := range kind.Parent().Commands() {
			if name := unknown.GetSpecifiedName(); other.Flags().Lookup(name) != nil {
				return syntaxErrorf("--%s does not apply here; it belongs to %q", name, synopsis(other))
			}
		}
	}
	return syntaxError{err}
}

// noProgram is the Args of the kinds that run no program.
func noProgram(cmd *cobra.Command, args []string) error {
	if err := noArguments(cmd, args); err != nil {
		return syntaxErrorf(`%v; to measure a program, put -- before it, as in "cudactx bench -- PROGRAM"`, err)
	}
	return nil
}

func svgFlag(file *string, usage string) valueFlag {
	return valueFlag{name: "svg", placeholder: filePlaceholder, usage: usage, parse: storeText(file)}
}

// checkSVGFile finds a mistake in --svg before the measuring, which may take long.
func checkSVGFile(file string) error {
	if file == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return fmt.Errorf("--svg: %w", err)
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return fmt.Errorf("--svg: %q is a directory; name a file", file)
	}
	return nil
}
