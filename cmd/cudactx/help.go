package main

// This file prints the help for a terminal.

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cudactx/cudactx/internal/printable/terminal"
)

const helpWidth = 80

// entry is an item of a list in the help or the manual. In its text, as in a command's
// Long, paragraphs are not wrapped, and what a user would type stands in double quotes.
type entry struct{ term, text string }

var variableEntries = []entry{
	{"CUDACTX_SYNC", "This holds a policy, which beats --sync."},
	{"CUDACTX_DISABLE", `If this is 1, "run", "env", "oci" and a preloaded shim leave programs untouched.`},
	{"CUDACTX_LIBRARY", "This is the absolute path of the driver that cudactx itself loads."},
	{"CUDACTX_CACHE", "This is the directory for the shim's files, where they are not installed."},
}

func newHelpCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Describe a command",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			if topic, err := findTopic(cmd.Root(), args); err == nil {
				for _, subcommand := range subcommands(topic) {
					names = append(names, cobra.CompletionWithDesc(subcommand.Name(), subcommand.Short))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, err := findTopic(cmd.Root(), args)
			if err != nil {
				return usageErrorf("%v", err)
			}
			return w.showHelp(topic)
		},
	}
}

// findTopic returns the command that some words name, such as "node" and "on". It finds no hidden one.
func findTopic(cmd *cobra.Command, words []string) (*cobra.Command, error) {
	if len(words) == 0 || !cmd.HasSubCommands() {
		return cmd, noArguments(cmd, words)
	}
	for _, subcommand := range subcommands(cmd) {
		if subcommand.Name() == words[0] {
			return findTopic(subcommand, words[1:])
		}
	}
	return nil, noSubcommand(cmd, words)
}

func (w world) showHelp(cmd *cobra.Command) error {
	return w.emit(func(out io.Writer) { printHelp(out, cmd) })
}

// printHelp describes a command with all its subcommands, but only lists those of the root.
func printHelp(out io.Writer, cmd *cobra.Command) {
	fmt.Fprintln(out, "Usage:", synopsis(cmd))
	for paragraph := range strings.SplitSeq(description(cmd), "\n\n") {
		fmt.Fprintf(out, "\n%s\n", terminal.Wrap(paragraph, helpWidth, ""))
	}
	if !cmd.HasParent() {
		printEntries(out, "Commands", commandEntries(cmd))
		printEntries(out, "Environment", variableEntries)
		printEntries(out, "Exit codes", exitCodeEntries)
		return
	}
	printEntries(out, "Flags", flagEntries(cmd))
	for _, subcommand := range subcommands(cmd) {
		fmt.Fprintln(out)
		printHelp(out, subcommand)
	}
}

func printEntries(out io.Writer, title string, entries []entry) {
	if len(entries) == 0 {
		return
	}
	termWidth := 0
	for _, e := range entries {
		termWidth = max(termWidth, len(e.term))
	}
	margin := strings.Repeat(" ", gap+termWidth+gap)
	fmt.Fprintf(out, "\n%s:\n", title)
	for _, e := range entries {
		text := terminal.Wrap(e.text, helpWidth-len(margin), "")
		fmt.Fprintf(out, "  %-*s  %s\n", termWidth, e.term, strings.ReplaceAll(text, "\n", "\n"+margin))
	}
}

// subcommands returns the commands that the help shows.
func subcommands(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
}

func synopsis(cmd *cobra.Command) string {
	return cmd.CommandPath() + strings.TrimPrefix(cmd.Use, cmd.Name())
}

func description(cmd *cobra.Command) string {
	if cmd.Long == "" {
		return cmd.Short + "."
	}
	return cmd.Long
}

func commandEntries(cmd *cobra.Command) (entries []entry) {
	for _, subcommand := range subcommands(cmd) {
		entries = append(entries, entry{subcommand.Name(), subcommand.Short + "."})
	}
	return entries
}

// flagEntries returns none for a command with subcommands, since each of those lists its own.
func flagEntries(cmd *cobra.Command) (entries []entry) {
	if cmd.HasSubCommands() {
		return nil
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		e := entry{"--" + f.Name, f.Usage}
		if value, takesValue := f.Value.(*valueFlag); takesValue {
			e.term += " " + value.placeholder
			e.text += textIf(value.defaultValue != "", fmt.Sprintf(" The default is %q.", value.defaultValue))
		}
		if f.Name != "help" {
			entries = append(entries, e)
		}
	})
	return entries
}
