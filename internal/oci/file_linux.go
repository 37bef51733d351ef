package oci

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// maxFileSize bounds the time and memory that a container's start spends here. The kernel starts no
// program whose arguments and variables take over 6 MiB, and little else in these files is large.
const maxFileSize = 8 << 20

// plainFile is a regular file that an engine has written for the runtime.
type plainFile struct {
	path    string
	info    fs.FileInfo
	content []byte
}

func readFile(path string) (file plainFile, err error) {
	file.path = path
	if file.info, err = os.Lstat(path); err != nil {
		return file, err
	}
	if !file.info.Mode().IsRegular() {
		return file, fmt.Errorf("%q is not a plain file", path)
	}
	if file.info.Size() > maxFileSize {
		return file, fmt.Errorf("%q is larger than %d MiB", path, maxFileSize>>20)
	}
	file.content, err = os.ReadFile(path)
	return file, err
}

// replace gives the file new content. It keeps the file's owner and permissions, since a container's environment may hold secrets.
func (f plainFile) replace(content []byte) error {
	owner := f.info.Sys().(*syscall.Stat_t)
	return replaceFile(f.path, content, func(file *os.File) error {
		return errors.Join(file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(f.info.Mode()))
	})
}

// replaceFile gives a file new content, whole or not at all, after setAccess has acted on the new one.
// Unlike package atomicfile, it does not wait for the disk. A busy one would hold up the container's
// start, and each start writes these files again.
func replaceFile(path string, content []byte, setAccess func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".cudactx-")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, setAccess(file), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
