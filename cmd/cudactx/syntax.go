package main

// This file checks the words of a command line, and explains mistakes in them.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// syntaxError is a mistake in the command line that shows before the command does anything.
type syntaxError struct{ error }

func (e syntaxError) Unwrap() error { return e.error }

func syntaxErrorf(format string, args ...any) error { return syntaxError{fmt.Errorf(format, args...)} }

// explain returns the error to print for a mistake in the arguments of cmd.
func (e syntaxError) explain(cmd *cobra.Command, typed []string) error {
	return usageErrorf("%w\nsee \"%s --help\"", spellAsTyped(e.error, cmd, typed), cmd.CommandPath())
}

// spellAsTyped rewords the error for an unknown flag with one dash, such as -json. pflag takes
// that for a row of one-letter flags, and would name only the letters that it has not used up.
func spellAsTyped(err error, cmd *cobra.Command, typed []string) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) || unknown.GetSpecifiedShortnames() == "" {
		return err
	}
	i := slices.IndexFunc(typed, func(word string) bool {
		return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.HasSuffix(word, unknown.GetSpecifiedShortnames())
	})
	if i < 0 {
		return err
	}
	spelling, _, _ := strings.Cut(typed[i], "=")
	if cmd.Flags().Lookup(spelling[1:]) != nil {
		return fmt.Errorf("unknown flag: %s; write -%[1]s, with two dashes", spelling)
	}
	return fmt.Errorf("unknown flag: %s", spelling)
}

// noArguments is the Args of a command that takes only flags.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return syntaxErrorf("unexpected argument %q", args[0])
	}
	return nil
}

// noSubcommand is the Args of a command with subcommands. It gets a word only if that is not one of them.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, subcommand := range subcommands(cmd) {
		names = append(names, subcommand.Name())
	}
	return syntaxErrorf("unknown command %q; the commands are %s", args[0], strings.Join(names, ", "))
}

// cutAtDashes returns the words before and after the first "--".
func cutAtDashes(args []string) (before, after []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}
