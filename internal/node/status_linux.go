package node

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/cudactx/cudactx/internal/shim"
)

// startTimeout is how long a program gets to start and end.
const startTimeout = 30 * time.Second

// Read returns the state of the switch. If it is on, a child shows whether it works. Any user may call it.
func Read(ctx context.Context) (Status, error) {
	stored, isOn, err := readStored()
	if !isOn {
		return Status{}, err
	}
	status := describeStored(stored)
	if err := checkWorks(ctx); err != nil {
		status.Problem = err.Error()
	}
	status.Works = status.Problem == ""
	return status, nil
}

// readStored returns the text of the settings file, if the node is on.
func readStored() (text string, isOn bool, err error) {
	preloads, err := readPreloadFile()
	if err != nil || !hasLine(preloads) {
		return "", false, err
	}
	content, _ := os.ReadFile(settingsFile) // without it, the node has the default
	return string(content), true, nil
}

func checkWorks(ctx context.Context) error {
	if info, err := os.Stat(shim.PreloadFile); err == nil && info.Mode()&0o004 == 0 {
		return fmt.Errorf("not every user may read %s, so their programs go without; its mode should be 644", shim.PreloadFile)
	}
	if err := Dir.CheckProtected(); err != nil {
		return err
	}
	if err := checkStarts(ctx, Dir, shim.Environment{}); err != nil {
		return fmt.Errorf("%w; \"cudactx node on\" writes the files again", err)
	}
	return nil
}

// checkStarts starts two programs: one with only the given variables, which must get the first stage in dir,
// and one that preloads the shim in dir.
func checkStarts(ctx context.Context, dir shim.Dir, environ shim.Environment) error {
	if err := startWith(ctx, environ, string(dir)+"/for-"); err != nil {
		return fmt.Errorf("a program does not start with %s: %w", dir.Preload(), err)
	}
	if err := startWith(ctx, shim.Environment{}.With(shim.PreloadVariable, dir.Shim()), dir.Shim()); err != nil {
		return fmt.Errorf("a program does not start with %s: %w", dir.Shim(), err)
	}
	return nil
}

// startWith fails unless one of the node's programs ends well, and has mapped code from a file whose path
// begins with pathStart. The system loader only complains of a library that it cannot preload, and goes on with a part of it mapped.
func startWith(ctx context.Context, environ shim.Environment, pathStart string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, "/bin/cat", "/proc/self/maps")
	cmd.Env, cmd.Stderr = environ, &complaints
	maps, err := cmd.Output()
	if code := regexp.MustCompile(` r-xp .* ` + regexp.QuoteMeta(pathStart)); err == nil && !code.Match(maps) {
		return fmt.Errorf("the system loader passed over it, and said %.500q", bytes.TrimSpace(complaints.Bytes()))
	}
	return err
}
