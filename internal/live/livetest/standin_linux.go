package livetest

// A stand-in is a child process that looks to /proc like a CUDA job. It makes its page by
// itself, so that it can also make those that the shim never would.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const stepsVariable, dirVariable = "CUDACTX_TEST_STEPS", "CUDACTX_TEST_DIR"

// Start returns once a stand-in has taken the steps, which [RunStandIn] lists. The ID is that of the process that took
// the last step. The caller's package must have a TestAsAStandIn that calls RunStandIn.
func Start(t *testing.T, steps string, variables ...string) (live.PID, *StandIn) {
	dir := Must(filepath.EvalSymlinks(t.TempDir()))(t)
	cmd := Rerun(t, "-test.run=^TestAsAStandIn$", "--", "two words")
	cmd.Env = []string{stepsVariable + "=" + steps, dirVariable + "=" + dir, "GORACE=atexit_sleep_ms=0"}
	cmd.Env = append(cmd.Env, variables...)
	input, output := Must(cmd.StdinPipe())(t), Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	s := &StandIn{cmd, input, bufio.NewReader(output)}
	return s.awaitID(t), s
}

// StandIn is the first process that [Start] started. It ends with the test.
type StandIn struct {
	*exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

// PID returns its ID.
func (s *StandIn) PID() live.PID { return live.PID(s.Process.Pid) }

// Kill returns once it has ended. It is not collected, so /proc still lists it.
func (s *StandIn) Kill(t *testing.T) {
	Check(t, s.Process.Kill())
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, s.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
	Check(t, err)
}

func (s *StandIn) awaitID(t *testing.T) live.PID {
	return live.PID(Must(strconv.Atoi(strings.TrimSpace(Must(s.output.ReadString('\n'))(t))))(t))
}

// NextSteps returns once the stand-in has taken the steps after a pause.
func (s *StandIn) NextSteps(t *testing.T) {
	Must(s.input.Write([]byte{0}))(t)
	s.awaitID(t)
}

// RunStandIn takes its steps, prints its ID, and lives until its input ends.
func RunStandIn(t *testing.T) {
	steps := strings.Fields(os.Getenv(stepsVariable))
	if len(steps) == 0 {
		t.Skip("for a child process")
	}
	var p *counters.Page
	var descriptor int
	for i, step := range steps {
		switch step {
		case "driver":
			loadLibrary(t, "libcuda.so.580.1")
		case "shim":
			loadLibrary(t, shim.ShimName)
		case "stage":
			loadLibrary(t, shim.PreloadName)
		case "openmp":
			loadLibrary(t, "libgomp-a34b3233.so.1")
		case "page", "unsealed":
			descriptor, p = makePage(t, step == "page")
		case "pause": // until a byte of input comes; see NextSteps
			fmt.Println(os.Getpid())
			Must(os.Stdin.Read(make([]byte, 1)))(t)
		case "exec": // which takes the remaining steps
			Check(t, unix.Exec(Must(os.Executable())(t), os.Args, []string{stepsVariable + "=" + strings.Join(steps[i+1:], " "), dirVariable + "=" + os.Getenv(dirVariable)}))
		case "slept-10ms":
			p.Slots[2].Asleep[counters.Event].Add(int64(10 * time.Millisecond))
		case "slept-a-year":
			p.Slots[2].Asleep[counters.Event].Add(int64(365 * 24 * time.Hour))
		case "another-slept-a-year": // another thread, that is
			p.Slots[3].Asleep[counters.Event].Add(int64(365 * 24 * time.Hour))
		case "inherited":
			Must(unix.Mmap(3, 0, counters.Size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))(t)
		case "second-device-spins":
			p.Devices[1].Used, p.Devices[1].Mode = 1, uint8(flags.Spin)
		case "spin":
			p.Devices[0].Mode = uint8(flags.Spin)
		case "program-chose":
			p.Devices[0].Mode, p.Details[0].Traits = 0, counters.ProgramChose
		case "unused":
			p.Devices[0].Used = 0
		case "unredirected":
			p.Redirected = 0
		case "newer":
			p.Version++
		case "nameless":
			p.Magic[0] = 0
		case "close":
			Check(t, unix.Close(descriptor))
		case "shrink":
			Check(t, unix.Ftruncate(descriptor, 0))
		case "seven-waits":
			p.Slots[1].Waits[counters.Copy].Add(7)
		case "junk":
			go keepScribbling(p)
		case "child": // which takes the remaining steps, with none of the environment
			cmd := Rerun(t, os.Args[1:]...)
			cmd.Env = []string{stepsVariable + "=" + strings.Join(steps[i+1:], " "), dirVariable + "=" + Must(os.MkdirTemp(os.Getenv(dirVariable), ""))(t)}
			cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = os.Stdin, os.Stdout, &unix.SysProcAttr{Setsid: true} // as torchrun does
			if slices.Contains(steps, "inherited") {
				cmd.ExtraFiles = []*os.File{os.NewFile(uintptr(Must(unix.Dup(descriptor))(t)), "")}
			}
			Check(t, cmd.Run())
			return
		case "orphan": // which takes the remaining steps in this session, once its parent has ended
			const detach = `exec 7<&0; (while kill -0 $$ 2>/dev/null; do sleep 0.01; done; exec "$@" <&7) &`
			cmd := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", detach, "sh"}, os.Args...)...)
			cmd.Env, cmd.Stdin, cmd.Stdout = []string{stepsVariable + "=" + strings.Join(steps[i+1:], " ")}, os.Stdin, os.Stdout
			Check(t, cmd.Run())
			Must(io.Copy(io.Discard, os.Stdin))(t)
			return
		default:
			t.Fatal("unknown step", step)
		}
	}
	fmt.Println(os.Getpid())
	Must(io.Copy(io.Discard, os.Stdin))(t)
}

func loadLibrary(t *testing.T, name string) {
	file := Must(os.Open(Place(t, []byte("code"), os.Getenv(dirVariable), name)))(t)
	Must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE))(t)
}

func makePage(t *testing.T, sealed bool) (int, *counters.Page) {
	descriptor := Must(unix.MemfdCreate(counters.Name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING))(t)
	Check(t, unix.Ftruncate(descriptor, int64(counters.Size)))
	if sealed {
		Must(unix.FcntlInt(uintptr(descriptor), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW))(t)
	}
	memory := Must(unix.Mmap(descriptor, 0, counters.Size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))(t)
	copy(memory, counters.Magic)
	(*counters.Page)(unsafe.Pointer(&memory[0])).Version = counters.Version
	p := Must(counters.PageIn(memory))(t)
	p.Redirected = 1
	p.Devices[0].Used, p.Devices[0].Mode = 1, uint8(flags.Adaptive)
	return descriptor, p
}

// keepScribbling changes a page while it is being read.
func keepScribbling(p *counters.Page) {
	random := rand.NewChaCha8([32]byte{})
	for range time.Tick(time.Millisecond) {
		Scribble(p, random)
	}
}

// Scribble writes junk over everything after a page's version.
func Scribble(p *counters.Page, random *rand.ChaCha8) {
	_, _ = random.Read(unsafe.Slice(&p.Redirected, counters.Size-int(unsafe.Offsetof(counters.Page{}.Redirected))))
}

// WritePage lets a test change a stand-in's page, as its shim would.
func WritePage(t *testing.T, proc procfs.Proc, write func(*counters.Page)) {
	page := Must(proc.OpenPage(procfs.ReadWrite))(t)
	defer page.Close()
	write(page.Page)
}
