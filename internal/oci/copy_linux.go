package oci

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim"
)

// shimCopy is the directory that holds one container's copy of the shim's files.
type shimCopy string

// write fills the directory so that every user can read it, whatever the umask is. It replaces each
// file whole, since a container from an earlier start of the same bundle may still be running.
func (c shimCopy) write(settings shim.Settings) error {
	// After [shimCopy.giveTo], another user could have put links below it.
	if info, err := os.Lstat(shim.Dir(c).Shim()); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		if err := os.RemoveAll(string(c)); err != nil {
			return err
		}
	}
	readable := func(file *os.File) error { return file.Chmod(0o644) }
	for _, file := range append(shim.Files(), shim.File{Name: shim.SettingsName, Content: []byte(settings.String())}) {
		path := filepath.Join(string(c), file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := errors.Join(os.Chmod(filepath.Dir(path), 0o755), replaceFile(path, file.Content, readable)); err != nil {
			return err
		}
	}
	return c.label()
}

// label lets containers that SELinux confines read the files. It does nothing where files have no labels.
func (c shimCopy) label() error {
	const attribute, label = "security.selinux", "system_u:object_r:container_file_t:s0"
	current := make([]byte, 1024)
	if n, err := unix.Getxattr(string(c), attribute, current); err != nil || !strings.Contains(string(current[:n]), ":") {
		return nil
	}
	return c.each(func(path string) error {
		return os.NewSyscallError("labelling for SELinux", unix.Lsetxattr(path, attribute, []byte(label), 0))
	})
}

// giveTo changes the owner of what is in the directory.
func (c shimCopy) giveTo(user owner) error {
	return c.each(func(path string) error {
		if path == string(c) {
			return nil
		}
		return os.Lchown(path, user.uid, user.gid)
	})
}

func (c shimCopy) each(change func(path string) error) error {
	return filepath.WalkDir(string(c), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return change(path)
	})
}

// isNoexec reports whether the directory is on a mount from which no library can be loaded.
func (c shimCopy) isNoexec() (bool, error) {
	var mount unix.Statfs_t
	err := unix.Statfs(string(c), &mount)
	return mount.Flags&unix.ST_NOEXEC != 0, os.NewSyscallError("statfs", err)
}
