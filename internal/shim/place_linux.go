package shim

// This file finds a directory with the shim's files, for a program that is about to be started.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/usertext"
)

// rootCache is root's cache. Root's home is closed to the users that its programs may become.
const rootCache = "/var/cache/cudactx"

// installedDirs are relative to the command's directory: in a deb or an rpm, in a wheel, and in an archive.
var installedDirs = []string{"../lib/cudactx", "../libexec/cudactx", "shim"}

// Installed returns the directory that was installed with this executable, if that holds this
// release's files, and nobody can change them who could not also change the executable.
func Installed() (dir Dir, found bool) {
	command, err := os.Executable()
	if err != nil || !Supported {
		return "", false
	}
	for _, relative := range installedDirs {
		path, err := resolve(filepath.Join(filepath.Dir(command), relative))
		if err == nil && Dir(path).isInstalledFor(command) {
			return Dir(path), true
		}
	}
	return "", false
}

func (d Dir) isInstalledFor(command string) bool {
	isWhole := !slices.ContainsFunc(Files(), func(file File) bool { return !d.has(file) })
	return isWhole && writersOf(command).checkFiles(d) == nil && d.CheckReachable() == nil
}

// Cached writes the files into the directory that CUDACTX_CACHE names, or else into this user's cache.
func Cached() (Dir, error) {
	if !Supported {
		return "", ErrUnsupported
	}
	if chosen := usertext.Trim(os.Getenv(CacheVariable)); chosen != "" {
		dir, err := writeInto(chosen, func(Dir) error { return nil })
		if err != nil {
			return "", fmt.Errorf("%s is %q, which cannot hold the shim: %w", CacheVariable, chosen, err)
		}
		return dir, nil
	}
	var caches []string
	if os.Geteuid() == 0 { // the root of a user namespace cannot write there, and goes on to its home
		caches = append(caches, rootCache)
	}
	home, err := os.UserCacheDir()
	if err == nil {
		caches = append(caches, filepath.Join(home, "cudactx"))
	}
	failures := []error{err}
	for _, cache := range caches {
		dir, err := writeInto(cache, checkOwnCache)
		if err == nil {
			return dir, nil
		}
		failures = append(failures, fmt.Errorf("  %q: %w", cache, err))
	}
	return "", fmt.Errorf("there is no place for the shim; set %s to a directory that you trust, on a file system without noexec:\n%w",
		CacheVariable, errors.Join(failures...))
}

func checkOwnCache(dir Dir) error {
	if err := dir.CheckProtected(); err != nil {
		return err
	}
	return dir.CheckReachable()
}

// writeInto writes the files into a directory of a cache. That is named after their content, so that
// releases and architectures can share the cache.
func writeInto(cache string, check func(Dir) error) (Dir, error) {
	cache, err := resolve(cache)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, file := range Files() {
		fmt.Fprintln(hash, file.Name, len(file.Content))
		hash.Write(file.Content)
	}
	dir := Dir(filepath.Join(cache, fmt.Sprintf("%.8x", hash.Sum(nil))))
	if err := check(dir); err != nil {
		return "", err
	}
	if err := dir.Write(); err != nil {
		return "", err
	}
	return dir, checkLoadable(dir.Shim())
}

// resolve returns an absolute path without links, which LD_PRELOAD can hold. Its end need not exist yet.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = resolve(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	if err == nil && strings.ContainsAny(resolved, preloadSeparators+"$") {
		err = fmt.Errorf("%s cannot hold a path with a space, a colon or a $ in it", PreloadVariable)
	}
	return resolved, err
}

// checkLoadable maps a file as the system loader would, which a noexec mount or a security module may forbid.
func checkLoadable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	mapping, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("no library can be loaded from it, as on a file system mounted noexec (%w)", err)
	}
	return unix.Munmap(mapping)
}
