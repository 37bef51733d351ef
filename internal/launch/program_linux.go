package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// shell runs a script that has no #! line.
const shell = "/bin/sh"

// Find returns the file that a shell would run for a program's name.
func Find(name string) (string, error) {
	paths, searched := []string{name}, name != "" && !strings.Contains(name, "/")
	if searched {
		paths = nil
		for dir := range strings.SplitSeq(cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"), ":") {
			paths = append(paths, cmp.Or(dir, ".")+"/"+name)
		}
	}
	var refusal error
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil && (searched || !errors.Is(err, os.ErrPermission)) {
			continue
		}
		if err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		refusal = cmp.Or(refusal, fmt.Errorf("cannot run %q: %w", path, syscall.EACCES))
	}
	return "", cmp.Or(refusal, notFound(name))
}

// Command returns a command that runs the program which [Become] would, as a child.
func Command(ctx context.Context, words []string) (*exec.Cmd, error) {
	path, err := Find(words[0])
	if err != nil {
		return nil, err
	}
	if isBareScript(path) {
		return exec.CommandContext(ctx, shell, append([]string{path}, words[1:]...)...), nil
	}
	cmd := exec.CommandContext(ctx, path, words[1:]...)
	cmd.Args[0] = words[0]
	return cmd, nil
}

// SelfCommand returns a command that runs this process's executable, even if that has been replaced since
// it started. The child is killed if this process ends, or becomes another program, before it.
func SelfCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Become replaces this process with a program, and returns only if that fails. Call it on
// the process's first thread, which holds some of what a program inherits, such as the
// signal for its parent's death.
func Become(words, environ []string) error {
	path, err := Find(words[0])
	if err != nil {
		return err
	}
	err = syscall.Exec(path, words, environ)
	if errors.Is(err, syscall.ENOEXEC) && isBareScript(path) {
		err = syscall.Exec(shell, append([]string{"sh", path}, words[1:]...), environ)
	}
	if errors.Is(err, syscall.ENOENT) {
		return fmt.Errorf("cannot run %q: its interpreter was %w", path, ErrNotFound)
	}
	return fmt.Errorf("cannot run %q: %w", path, err)
}

// isBareScript reports whether a file starts as text with no #! line. A binary for another
// machine, which the kernel refuses in the same way, has zero bytes there.
func isBareScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 80)
	n, _ := file.Read(start)
	return !slices.Contains(start[:n], 0) && !bytes.HasPrefix(start, []byte("#!"))
}
