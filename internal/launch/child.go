package launch

// A driver may crash, hang, print or leave descriptors open as it starts. None of that may reach
// a job, so a child process asks it for the devices.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/deadline"
	"github.com/cudactx/cudactx/internal/shim"
)

// DevicesCommand is the one argument of the child. An executable that gets it must call [AnswerDevices].
const DevicesCommand = "internal-devices"

// answerMark comes just before the answer, since the driver or a preloaded library may print too.
const answerMark = "\x00cudactx\x00"

// killTimeout is how long a killed child is waited for. One that hangs in the kernel's driver may never end.
const killTimeout = time.Second

// answer is what the child sends back: the devices, or the error that it met.
type answer struct {
	Devices []flags.Device
	Failure string
	HasNone bool // the failure is that there is no driver or no GPU
}

func (a answer) Error() string { return a.Failure }

func (a answer) Is(target error) bool { return a.HasNone && target == cuda.ErrNoDevice }

// AnswerDevices is the child's half of [DevicesFromChild]. It takes the child's standard output.
func AnswerDevices(ctx context.Context, out io.Writer) error {
	devices, err := Devices(ctx)
	reply := answer{Devices: devices, HasNone: errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice)}
	if err != nil {
		reply.Failure = err.Error()
	}
	if _, err := io.WriteString(out, answerMark); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(reply)
}

// DevicesFromChild is [Devices] in a new process of this executable, which is killed if this process ends first.
func DevicesFromChild(ctx context.Context) ([]flags.Device, error) {
	if !shim.Supported {
		return nil, shim.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, devicesTimeout)
	defer cancel()
	var output bytes.Buffer
	cmd := SelfCommand(ctx, DevicesCommand)
	cmd.Env, cmd.Stdout = withAbsoluteLibraryPath(EnvironWithoutPolicy()).With(shim.DisableVariable, "1"), &output

	// The child is killed when ctx ends. It is then reaped, or the job would inherit a zombie.
	reaping, stopReaping := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReaping()
	context.AfterFunc(ctx, func() { time.AfterFunc(killTimeout, stopReaping) })
	if err := deadline.Do(reaping, cmd.Run); ctx.Err() != nil {
		return nil, deadline.NoAnswer(ctx.Err())
	} else if err != nil {
		return nil, fmt.Errorf("the process that asked the driver for its devices failed: %w", err)
	}
	var reply answer
	_, marked, _ := bytes.Cut(output.Bytes(), []byte(answerMark))
	if err := json.NewDecoder(bytes.NewReader(marked)).Decode(&reply); err != nil {
		return nil, fmt.Errorf("the process that asked the driver for its devices gave no answer: %w", err)
	}
	if reply.Failure != "" {
		return nil, reply
	}
	return reply.Devices, nil
}

// withAbsoluteLibraryPath spells out the relative entries. A program would find a driver through
// them, and package cuda refuses to.
func withAbsoluteLibraryPath(environ shim.Environment) shim.Environment {
	here, err := os.Getwd()
	if err != nil || environ.Get(shim.PathVariable) == "" {
		return environ
	}
	dirs := strings.Split(strings.ReplaceAll(environ.Get(shim.PathVariable), ";", ":"), ":")
	for i, dir := range dirs {
		if !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "$") {
			dirs[i] = filepath.Join(here, dir)
		}
	}
	return environ.With(shim.PathVariable, strings.Join(dirs, ":"))
}
