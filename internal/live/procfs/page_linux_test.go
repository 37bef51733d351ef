package procfs

import (
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAReusedDescriptorIsNotOpened(t *testing.T) {
	pipe := t.TempDir() + "/pipe"
	Check(t, unix.Mkfifo(pipe, 0o600))
	held := Must(unix.Open(pipe, unix.O_PATH, 0))(t)
	defer func() { _ = unix.Close(held) }()
	WantError(t, ErrorOf(openMemfd("/proc/self/fd/"+strconv.Itoa(held), ReadOnly)), ErrNoPage)
}
