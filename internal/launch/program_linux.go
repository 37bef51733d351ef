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
	"strconv"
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

// Command returns one that runs the program which [Process.Become] would, as a child.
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

// Process is this process as its caller left it.
type Process struct{ inherited []descriptor }

type descriptor int

// ThisProcess notes which descriptors are open. Call it before the driver is loaded, since
// that opens some which a program must not inherit.
func ThisProcess() Process { return Process{openDescriptors()} }

// Become replaces this process with a program, and returns only if that fails. Call it on
// the process's first thread, which holds some of what a program inherits, such as the
// signal for its parent's death.
func (p Process) Become(words, environ []string) error {
	path, err := Find(words[0])
	if err != nil {
		return err
	}
	for _, d := range openDescriptors() {
		if !slices.Contains(p.inherited, d) {
			unix.CloseOnExec(int(d))
		}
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

// openDescriptors returns those that a program would inherit now.
func openDescriptors() (open []descriptor) {
	entries, _ := os.ReadDir("/proc/self/fd") // without it, the program may get a few of the driver's
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(number), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			open = append(open, descriptor(number))
		}
	}
	return open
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
