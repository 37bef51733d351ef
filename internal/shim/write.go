package shim

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cudactx/cudactx/internal/atomicfile"
)

// The files hold nothing secret, and a program may change to another user, so everyone may read them.
const (
	filePermissions fs.FileMode = 0o644
	dirPermissions  fs.FileMode = 0o755
)

// Write puts [Files] into the directory, and makes that if need be. It writes only what is missing
// or damaged, so a directory that was filled beforehand may be read-only. Each file is replaced
// whole, so programs may start meanwhile.
func (d Dir) Write() error {
	if !Supported {
		return ErrUnsupported
	}
	for _, file := range Files() {
		path := d.path(file)
		if err := errors.Join(makeReadable(string(d)), makeReadable(filepath.Dir(path))); err != nil {
			return err
		}
		if info, err := os.Stat(path); err == nil && info.Mode() == filePermissions && d.has(file) {
			continue
		}
		if err := atomicfile.Write(path, file.Content, filePermissions); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) path(file File) string { return filepath.Join(string(d), filepath.FromSlash(file.Name)) }

func (d Dir) has(file File) bool {
	content, err := os.ReadFile(d.path(file))
	return err == nil && bytes.Equal(content, file.Content)
}

// makeReadable makes a directory, and the missing ones above it, that everyone can read whatever the umask is.
func makeReadable(dir string) error {
	if _, err := os.Stat(filepath.Dir(dir)); errors.Is(err, fs.ErrNotExist) {
		if err := makeReadable(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, dirPermissions); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&dirPermissions == dirPermissions {
		return err
	}
	return os.Chmod(dir, info.Mode()|dirPermissions)
}
