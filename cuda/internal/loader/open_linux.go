//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ebitengine/purego"
)

type handle uintptr

const (
	openMode          = purego.RTLD_NOW | purego.RTLD_LOCAL
	alreadyLoadedOnly = 4 // RTLD_NOLOAD

	// process finds the C library's functions.
	process handle = purego.RTLD_DEFAULT
)

func open(name string) (handle, error) {
	mode, planted := openMode, ""
	if !filepath.IsAbs(name) {
		planted = inWorkingDirectory(name)
	}
	if planted != "" {
		mode |= alreadyLoadedOnly
	}

	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	h, err := purego.Dlopen(name, mode)
	switch {
	case err == nil:
		return handle(h), nil
	case planted != "":
		return 0, fmt.Errorf("a relative entry in LD_LIBRARY_PATH would load %s from the working directory", planted)
	default:
		return 0, explain(name, err)
	}
}

// explain reads the system loader's message. Its words may be in any language,
// but it starts with the object at fault: the name that was asked for, the path of
// the file found for it, or the name of a dependency.
func explain(name string, err error) error {
	const muslPrefix = "Error loading shared library "
	message, musl := strings.CutPrefix(err.Error(), muslPrefix)
	object, reason, _ := strings.Cut(message, ": ")
	searched := !filepath.IsAbs(name)
	switch {
	case searched && object == name && (musl || strings.HasPrefix(reason, cannotOpen())):
		return errAbsent
	case searched && filepath.Base(object) == name && errors.Is(checkFile(object), errPlaceholder):
		return foundAt(object, errPlaceholder)
	case !searched && filepath.Base(object) == object:
		for _, dir := range dirsOf(name) {
			if checkFile(filepath.Join(dir, object)) == nil {
				return fmt.Errorf("it needs %s, which lies beside it, where the system loader does not look; "+
					"add %s to LD_LIBRARY_PATH before the program starts", object, dir)
			}
		}
	}
	return err
}

// cannotOpen returns glibc's "cannot open shared object file" in the language that
// it now speaks, by asking for a file that cannot exist.
func cannotOpen() string {
	const impossible = "/dev/null/none"
	_, err := purego.Dlopen(impossible, openMode)
	phrase, _, _ := strings.Cut(strings.TrimPrefix(fmt.Sprint(err), impossible+": "), ": ")
	return phrase
}

// dirsOf returns the directory of path, and that of the file it links to.
func dirsOf(path string) []string {
	dirs := []string{filepath.Dir(path)}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		dirs = append(dirs, filepath.Dir(target))
	}
	return dirs
}

func isLoaded(name string) bool {
	h, err := purego.Dlopen(name, openMode|alreadyLoadedOnly)
	if err == nil {
		handle(h).close()
	}
	return err == nil
}

func (h handle) close() { _ = purego.Dlclose(uintptr(h)) }

// privileged reports whether the program gained rights when it started: by setuid,
// setgid or file capabilities. It asks what the system loader asks, because such a
// program may not read its own /proc files, and may have changed its IDs since.
func privileged() bool {
	const atSecure = 23
	getauxval := process.lookUpOwn("getauxval")
	if !getauxval.Present() {
		return os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid()
	}
	return getauxval.Call([]uintptr{atSecure}) != 0
}
