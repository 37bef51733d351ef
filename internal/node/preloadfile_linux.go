package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/atomicfile"
	"github.com/cudactx/cudactx/internal/shim"
)

// preloadFile returns the path of the file itself, so that a link to it survives its replacement.
func preloadFile() string {
	if path, err := filepath.EvalSymlinks(shim.PreloadFile); err == nil {
		return path
	}
	return shim.PreloadFile
}

// readPreloadFile returns the file's text, which is empty if there is no file.
func readPreloadFile() (string, error) {
	text, err := os.ReadFile(shim.PreloadFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

// editPreloadFile replaces the file whole, if edit changes its text. It reads the file at the last
// moment, since other software that writes it does not take our lock.
func editPreloadFile(edit func(text string) string) error {
	before, err := readPreloadFile()
	if err != nil {
		return err
	}
	switch after, path := edit(before), preloadFile(); {
	case after == before:
	case after == "" && path == shim.PreloadFile: // every program would open it for nothing
		err = os.Remove(path)
	default:
		err = atomicfile.WriteWith(path, []byte(after), func(file *os.File) error { return copyAttributes(path, file) })
	}
	if err != nil {
		return fmt.Errorf("%s is as it was: %w", shim.PreloadFile, err)
	}
	return nil
}

// copyAttributes gives a new file the owner, mode and extended attributes of the one at path, if there is one.
func copyAttributes(path string, file *os.File) error {
	var old unix.Stat_t
	if err := unix.Stat(path, &old); errors.Is(err, fs.ErrNotExist) {
		return file.Chmod(readableByAll)
	} else if err != nil {
		return err
	}
	return errors.Join(file.Chown(int(old.Uid), int(old.Gid)), unix.Fchmod(int(file.Fd()), old.Mode&^unix.S_IFMT), copyLabels(path, file))
}

// copyLabels copies the extended attributes, among which are a security module's label and an access list.
func copyLabels(path string, file *os.File) error {
	buffer := make([]byte, 64<<10) // the kernel's limit for a value, and for the list
	length, err := unix.Listxattr(path, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return os.NewSyscallError("listxattr", err)
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:length]), func(r rune) bool { return r == 0 }) {
		if name == "security.ima" || name == "security.evm" { // these are checksums of the old file
			continue
		}
		length, err := unix.Getxattr(path, name, buffer)
		if err == nil {
			err = unix.Fsetxattr(int(file.Fd()), name, buffer[:length], 0)
		}
		if err != nil {
			return fmt.Errorf("copying its attribute %q: %w", name, err)
		}
	}
	return nil
}
