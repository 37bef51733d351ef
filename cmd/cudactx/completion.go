package main

import (
	"io"

	"github.com/spf13/cobra"
)

func newCompletionCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:       "completion bash|zsh|fish",
		Short:     "Print a shell's script for completing these commands",
		Long:      `This prints a shell's completion script, as in "source <(cudactx completion bash)". The deb and the rpm install all three.`,
		ValidArgs: []cobra.Completion{"bash", "zsh", "fish"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return syntaxErrorf("name one shell: bash, zsh or fish")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runCompletion(w, cmd.Root(), args[0]) },
	}
}

func runCompletion(w world, root *cobra.Command, shell string) error {
	const withDescriptions = true
	return w.emit(func(out io.Writer) { // these fail only if a write does, which emit reports
		switch shell {
		case "bash":
			_ = root.GenBashCompletionV2(out, withDescriptions)
		case "zsh":
			_ = root.GenZshCompletion(out)
		case "fish":
			_ = root.GenFishCompletion(out, withDescriptions)
		}
	})
}

// completeFiles lets the shell complete the names of files, which is off by default.
func completeFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}
