package oci

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/printable"
)

// Log sends a line to the system log that listens at socket. A runtime's own output is the
// container's, and engines take its log file for its error, so neither can be used. Unlike package
// log/syslog, this drops the line rather than keep a container waiting for a busy log.
func Log(socket, message string) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	const daemonWarning = 28
	line := fmt.Appendf(nil, "<%d>cudactx[%d]: %.1000s", daemonWarning, os.Getpid(), printable.Text(message))
	_ = unix.Sendto(fd, line, unix.MSG_DONTWAIT, &unix.SockaddrUnix{Name: socket})
	_ = unix.Close(fd)
}
