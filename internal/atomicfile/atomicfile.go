// Package atomicfile replaces a file whole. Whoever opens it, even after a crash, finds the old
// content or the new one, and a program that has mapped the old one keeps that.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives a file its content and permissions, whatever the umask is.
func Write(path string, content []byte, permissions fs.FileMode) error {
	return WriteWith(path, content, func(file *os.File) error { return file.Chmod(permissions) })
}

// WriteWith is [Write] for a caller that sets more than permissions. prepare gets the new file
// before that takes the old one's place.
func WriteWith(path string, content []byte, prepare func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), TemporaryPattern(filepath.Base(path)))
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, prepare(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	// The rename then reaches the disk before any later one that depends on it. Some file systems
	// cannot sync a directory, and the file is in place all the same.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}

// TemporaryPattern matches what a killed writer of path leaves behind.
func TemporaryPattern(path string) string { return path + ".cudactx-new-*" }
