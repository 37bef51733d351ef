package oci

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim"
)

// systemDirectories are where distributions keep glibc, if not beside its loader.
var systemDirectories = []string{
	"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/lib64", "/usr/lib64",
}

// preloadList names the libraries that glibc's loader puts into every program.
const preloadList = "/etc/ld.so.preload"

// checkLibraries returns an error unless the container has the loader and the libraries that the command needs,
// and would load no other into it.
func (t fileTree) checkLibraries(command command, p process) error {
	if info := t.stat(preloadList); info != nil && info.Size() > 0 {
		return fmt.Errorf("its %s would act on the command", preloadList)
	}
	// musl's loader may go by the name of glibc's, but has none of its versions.
	if err := t.checkLibrary(command.loader, command.machine, []string{"GLIBC_PRIVATE"}, 0o001); err != nil {
		return fmt.Errorf("its image has no glibc for this machine: %w", err)
	}
	loader, err := t.resolve(command.loader)
	if err != nil {
		return err
	}
	system := append([]string{path.Dir(loader)}, systemDirectories...)
	libraryPath := strings.FieldsFunc(p.getenv(shim.PathVariable), func(r rune) bool { return r == ':' || r == ';' })
	for _, name := range slices.Sorted(maps.Keys(command.libraries)) {
		file, info := t.search(p, system, name)
		if info == nil {
			return fmt.Errorf("its image has no %s", name)
		}
		if err := t.checkLibrary(file, command.machine, command.libraries[name], 0o004); err != nil {
			return fmt.Errorf("its image's glibc cannot run this build of the command: %w", err)
		}
		// A part of another glibc, which a program with a loader of its own may bring, crashes this loader.
		if other, otherInfo := t.search(p, libraryPath, name); otherInfo != nil && !os.SameFile(info, otherInfo) {
			return fmt.Errorf("its LD_LIBRARY_PATH leads to %q, of another glibc", other)
		}
	}
	return nil
}

// search returns the first file of a name in the directories, or nil.
func (t fileTree) search(p process, dirs []string, name string) (string, fs.FileInfo) {
	for _, dir := range dirs {
		file := p.absolute(path.Join(dir, name))
		if info := t.stat(file); info != nil && !info.IsDir() {
			return file, info
		}
	}
	return "", nil
}

func (p process) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return p.Cwd + "/" + name
}

func (t fileTree) checkLibrary(name string, machine elf.Machine, versions []string, permission fs.FileMode) error {
	file, info, err := t.open(name)
	if err != nil {
		return explain(name, err)
	}
	defer func() { _ = file.Close() }()
	found, err := readLibrary(file)
	switch {
	case err != nil:
		return explain(name, err)
	case found.machine != machine:
		return fmt.Errorf("%q is for %v", name, found.machine)
	case info.Mode()&permission == 0:
		return fmt.Errorf("%q is closed to some users", name)
	}
	for _, version := range versions {
		if !slices.Contains(found.versions, version) {
			return fmt.Errorf("%q lacks %s", name, version)
		}
	}
	return nil
}

// checkEntryPoint returns an error unless "run" would start the container's program as the runtime
// does. One that cannot start is left to the runtime, whose error is the one that engines know.
func (t fileTree) checkEntryPoint(p process) error {
	name := p.Args[0]
	if !strings.Contains(name, "/") {
		file, info := t.search(p, strings.Split(p.getenv("PATH"), ":"), name)
		if info == nil {
			return fmt.Errorf("its program %q is not on its PATH", name)
		}
		name = file
	}
	interpreter, err := t.checkProgram(p.absolute(name))
	if err == nil && interpreter != "" {
		_, err = t.checkProgram(p.absolute(interpreter))
	}
	if err != nil {
		return fmt.Errorf("its program %w", err)
	}
	return nil
}

// checkProgram returns the interpreter, if the program is a script.
func (t fileTree) checkProgram(name string) (interpreter string, err error) {
	file, info, err := t.open(name)
	if err != nil {
		return "", explain(name, err)
	}
	defer func() { _ = file.Close() }()
	if info.Mode()&0o111 == 0 {
		return "", fmt.Errorf("%q is not executable", name)
	}
	// Such a program would ignore the shim, and under no_new_privs it would lose its capabilities.
	if _, err := unix.Fgetxattr(int(file.Fd()), "security.capability", nil); err == nil || info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		return "", fmt.Errorf("%q gains privileges", name)
	}
	start := make([]byte, 256) // as much as the kernel reads
	n, _ := file.Read(start)
	if bytes.HasPrefix(start, []byte(elf.ELFMAG)) {
		return "", nil
	}
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if !isScript || len(words) == 0 {
		return "", fmt.Errorf("%q is neither a binary nor a script with a #! line", name)
	}
	return words[0], nil
}

// explain names a file as the container does, and not by its place on the host.
func explain(name string, err error) error {
	if onHost := new(fs.PathError); errors.As(err, &onHost) {
		err = onHost.Err
	}
	return fmt.Errorf("%q: %w", name, err)
}
