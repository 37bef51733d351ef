package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/tally"
)

const (
	// stopGrace is how long an interrupted program has to end, before it is killed.
	stopGrace = 5 * time.Second
	// maxQuoted is how many bytes of a failed program's output go into the error.
	maxQuoted = 2000
)

// Program is a command line to measure, with the environment that it has untouched.
type Program struct{ Words, Environ []string }

// ProgramRun is what one run cost. CPU covers the children that the program waited for.
type ProgramRun struct {
	Wall, CPU time.Duration
	// Counts are the counts of its processes in the setup UnderShim.
	Counts tally.Counts
}

// Run runs the program once, with no input and no terminal, and then kills the workers
// that it has left. Its output shows only in the error of one that fails.
func (p Program) Run(ctx context.Context, setup Setup) (run ProgramRun, err error) {
	environ, err := setup.Environ(p.Environ)
	if err != nil {
		return run, err
	}
	// A file, since a pipe would make us wait for any daemon that the program leaves.
	output, err := os.CreateTemp("", "cudactx-bench")
	if err != nil {
		return run, err
	}
	defer func() { _, _ = output.Close(), os.Remove(output.Name()) }()

	ctx, release := holdSignals(ctx)
	defer release()
	cmd, err := launch.Command(ctx, p.Words)
	if err != nil {
		return run, err
	}
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environ, output, output, stopGrace
	if setup == UnderShim {
		stop := tally.FollowChildren(finder.Host())
		defer func() { run.Counts = stop() }()
	}
	began := time.Now()
	err = runWithWorkers(cmd)
	run.Wall = time.Since(began)
	if ctx.Err() != nil {
		return run, ctx.Err()
	} else if err != nil {
		return run, fmt.Errorf("%q failed in the setup %s: %w%s", p.Words[0], setup, err, lastOutput(output))
	}
	run.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return run, nil
}

func lastOutput(file *os.File) string {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return ""
	}
	text := make([]byte, min(info.Size(), maxQuoted))
	n, _ := file.ReadAt(text, info.Size()-int64(len(text)))
	return "\nits output ended with:\n" + strings.TrimSpace(string(text[:n]))
}
