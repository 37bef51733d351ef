package main

import (
	"flag"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// TestInFrontOfARuntime is "cudactx oci", in a process that TestOCI starts. Its system log is in its directory.
func TestInFrontOfARuntime(t *testing.T) {
	if flag.NArg() == 0 {
		t.Skip("for a child process")
	}
	systemLog = "log"
	os.Args = append(os.Args[:1], flag.Args()...)
	main()
}

// The script .ci/containers has the tests with real runtimes.
func TestOCI(t *testing.T) {
	if !shim.Supported {
		t.Skip(shim.ErrUnsupported)
	}
	s := shell{dir: t.TempDir()}
	Place(t, []byte("#!/bin/sh\nexec '"+Must(os.Executable())(t)+"' -test.run=InFrontOfARuntime -- \"$@\"\n"), s.dir, "cudactx")
	Place(t, []byte("#!/bin/sh\nprintf '<%s>' \"$@\"; exit 9\n"), s.dir, "runtime")
	log := Must(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0))(t)
	defer func() { _ = unix.Close(log) }()
	t.Chdir(s.dir) // a socket's path must be short
	Check(t, unix.Bind(log, &unix.SockaddrUnix{Name: "log"}))

	const config = `{"ociVersion":"1.0.2","mounts":[{"destination":"/dev","type":"tmpfs"}],` +
		`"process":{"args":["/bin/sh"],"env":["NVIDIA_VISIBLE_DEVICES=0"]}}`
	for _, c := range []struct{ script, printed, settings, logged string }{
		{"cudactx oci -- runtime create id", "<create><id> => 9", "default", ""},
		{"cudactx oci --sync Block --queries sleep -- runtime run id", "<run><id> => 9", "block,queries=sleep", ""},
		{"cudactx oci -- runtime --help '' -- '$x'", "<--help><><--><$x> => 9", "", ""},
		{"CUDACTX_DISABLE=1 cudactx oci --sync blok -- runtime run id", "<run><id> => 9", "", ""},
		{"cudactx oci --sync blok -- runtime run id", "<run><id> => 9", "", `did you mean "block"`},
		{"cudactx oci -sync block -- runtime run id", "<run><id> => 9", "", "write --sync"},
		{"cudactx oci --help -- runtime run id", "<run><id> => 9", "", "help requested"},
		{"cudactx oci --sync -- runtime __complete help", "<__complete><help> => 9", "", "needs an argument"},
		{"cudactx oci block -- runtime run id", "<run><id> => 9", "", "name the runtime after --"},
		{"cudactx oci -- runtime run -b \"$(printf 'no\\nne')\" id", "<run><-b><no ne><id> => 9", "", `"id" starts untouched: lstat no\nne/`},
		{"cudactx oci --sync blok -- runtime", `did you mean "block"`, "", ""},
		{"cudactx oci runtime create id", `see "cudactx oci --help" => 2`, "", ""},
		{"cudactx oci --help", "Usage: cudactx oci [flags] -- RUNTIME [ARG...]", "", ""},
		{"cudactx oci -- nothing list", "not found => 127", "", ""},
	} {
		file := Place(t, []byte(config), s.dir, "config.json")
		printed := s.run(t, c.script)
		WantText(t, printed, c.printed)
		if strings.HasPrefix(c.printed, "<") {
			Equal(t, "the output of "+c.script, printed, c.printed)
		}
		if got := string(Must(os.ReadFile(file))(t)); (got == config) != (c.settings == "") {
			t.Errorf("%s: want the settings %q, but config.json is %s", c.script, c.settings, got)
		}
		settings, _ := os.ReadFile("cudactx-shim/" + shim.SettingsName)
		Equal(t, "the settings from "+c.script, string(settings), c.settings)
		Check(t, os.RemoveAll("cudactx-shim"))

		line := make([]byte, 2000)
		n, _ := unix.Read(log, line)
		if c.logged == "" {
			Equal(t, "the log of "+c.script, string(line[:max(n, 0)]), "")
		}
		WantText(t, string(line), c.logged)
	}

	t.Run("a log that nobody reads", func(t *testing.T) {
		for full := false; !full; {
			sender := Must(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0))(t)
			full = unix.Sendto(sender, []byte("x"), 0, &unix.SockaddrUnix{Name: "log"}) != nil
			Check(t, unix.Close(sender))
		}
		Equal(t, "the call", s.run(t, "cudactx oci --sync blok -- runtime list"), "<list> => 9")
	})
}
