package oci

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim"
)

// oldestGlibc is the symbol version that the shim needs.
const oldestGlibc = "GLIBC_2.17"

// command is this command's file on the host, and what it needs in order to start in a container.
type command struct {
	path    string
	machine elf.Machine
	loader  string
	// libraries has the symbol versions that each must define. They depend on how the command was built.
	libraries map[string][]string
	label     string // SELinux's
	reachable bool   // every user can enter the directories above it
}

func inspectCommand(executable string) (command, error) {
	info, err := os.Stat(executable)
	if err != nil {
		return command{}, err
	}
	if info.Mode()&0o005 != 0o005 {
		return command{}, fmt.Errorf("not every user may run %q", executable)
	}
	c := command{path: executable, libraries: map[string][]string{"libc.so.6": {oldestGlibc}}}
	if err := c.readNeeds(); err != nil {
		return command{}, fmt.Errorf("cannot read %q: %w", executable, err)
	}
	label := make([]byte, 256)
	if n, err := unix.Getxattr(executable, "security.selinux", label); err == nil {
		c.label = strings.TrimRight(string(label[:n]), "\x00")
	}
	c.reachable = shim.Dir(filepath.Dir(executable)).CheckReachable() == nil
	return c, nil
}

func (c *command) readNeeds() error {
	file, err := elf.Open(c.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	c.machine = file.Machine
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			if err != nil {
				return err
			}
			c.loader = strings.TrimRight(string(name), "\x00")
		}
	}
	names, err := file.ImportedLibraries()
	if err != nil {
		return err
	}
	for _, name := range names {
		if c.libraries[name] == nil {
			c.libraries[name] = []string{}
		}
	}
	symbols, err := file.ImportedSymbols()
	for _, symbol := range symbols {
		if symbol.Version != "" {
			c.libraries[symbol.Library] = append(c.libraries[symbol.Library], symbol.Version)
		}
	}
	return err
}
