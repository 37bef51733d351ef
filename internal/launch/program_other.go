//go:build !linux

package launch

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
)

// Find returns the file to run for a program's name.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return "", notFound(name)
	}
	return path, err
}

// Command returns a command that runs the program as a child.
func Command(ctx context.Context, words []string) (*exec.Cmd, error) {
	path, err := Find(words[0])
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, path, words[1:]...), nil
}

// SelfCommand returns a command that runs this process's executable.
func SelfCommand(ctx context.Context, args ...string) *exec.Cmd {
	self, _ := os.Executable() // without it, the command fails to start
	return exec.CommandContext(ctx, self, args...)
}

// Become runs a program as a child, since Windows cannot replace a process, and exits as
// that does. It returns only if the program does not start.
func Become(words, environ []string) error {
	cmd, err := Command(context.Background(), words)
	if err != nil {
		return err
	}
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environ, os.Stdin, os.Stdout, os.Stderr
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C reaches the program too, which decides
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}
