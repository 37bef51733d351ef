package shim

// Every program that is started with the shim runs its files, so no other user may be able to
// change them. The variable that names them also reaches other nodes, where they may be missing.
// So a directory such as /tmp cannot be used, although it is sticky: there, anyone could be first.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// writers is who may be able to change the files, beside root and this user.
type writers struct{ users, groups []uint32 }

// writersOf returns the users and groups who can replace a command: its owner, and the group that may write to its directory.
func writersOf(command string) (w writers) {
	var file, dir unix.Stat_t
	if unix.Stat(command, &file) == nil {
		w.users = append(w.users, file.Uid)
	}
	if unix.Stat(filepath.Dir(command), &dir) == nil && dir.Mode&(unix.S_IWGRP|unix.S_ISVTX) == unix.S_IWGRP {
		w.groups = append(w.groups, dir.Gid)
	}
	return w
}

// CheckProtected returns an error if anyone but root and this user could make, change or replace the files.
func (d Dir) CheckProtected() error { return writers{}.checkFiles(d) }

func (w writers) checkFiles(d Dir) error {
	for _, file := range Files() {
		if err := w.check(d.path(file)); err != nil {
			return err
		}
	}
	return nil
}

// check returns an error if anyone else can write to path, or to a directory above it.
func (w writers) check(path string) (err error) {
	for insideOurs := false; path != filepath.Dir(path); path = filepath.Dir(path) {
		var info unix.Stat_t
		if err := unix.Lstat(path, &info); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return &fs.PathError{Op: "lstat", Path: path, Err: err}
		}
		isOurs := int(info.Uid) == os.Geteuid()
		// Nobody reaches what lies in a private home, although a umask of 002 has opened it to a group.
		if isOurs && info.Mode&unix.S_IFMT == unix.S_IFDIR && info.Mode&(unix.S_IXGRP|unix.S_IXOTH) == 0 {
			err = nil
		}
		// A user namespace shows root and all other users as one nobody. Those who own what
		// is above the user's own directory are trusted there, since they could replace all of it.
		ownerIsTrusted := isOurs || info.Uid == 0 || slices.Contains(w.users, info.Uid) || (insideOurs && isUnmapped(info.Uid))
		groupIsTrusted := info.Mode&unix.S_IWGRP == 0 || slices.Contains(w.groups, info.Gid)
		if !ownerIsTrusted || !groupIsTrusted || info.Mode&unix.S_IWOTH != 0 {
			err = fmt.Errorf("other users can write to %q", path)
		}
		insideOurs = insideOurs || isOurs
	}
	return err
}

// CheckReachable refuses a private directory for root. Its program may drop to a user, as entry
// points do, and the system loader would then complain in every process.
func (d Dir) CheckReachable() error {
	users := userMap()
	isOnlyUser := len(users) == 3 && users[2] == "1"
	if os.Geteuid() != 0 || isOnlyUser {
		return nil
	}
	for dir := string(d); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&unix.S_IXOTH == 0 {
			return fmt.Errorf("a program that drops from root to a user could not enter %q", dir)
		}
	}
	return nil
}

// isUnmapped reports whether an owner stands for the users that this user namespace cannot name.
func isUnmapped(owner uint32) bool {
	overflow, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	return !slices.Equal(userMap(), everyUser) && strings.TrimSpace(string(overflow)) == strconv.Itoa(int(owner))
}

// everyUser is the map of a process that is in no user namespace.
var everyUser = []string{"0", "0", "4294967295"}

// userMap returns three numbers for each range of users in this namespace: its start inside, its start outside, and its length.
func userMap() []string {
	text, err := os.ReadFile("/proc/self/uid_map")
	if err != nil { // a kernel without user namespaces
		return everyUser
	}
	return strings.Fields(string(text))
}
