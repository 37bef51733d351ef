//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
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

// Environ writes a copy of the shim to the disk, and returns the environment in
// which programs load that in the driver's place.
func (s *Settings) Environ(environ []string) ([]string, error) {
	content, err := s.configure(library)
	if err != nil {
		return nil, err
	}
	dir, err := store(content, cacheRoots())
	if err != nil {
		return nil, err
	}
	search := []string{dir}
	// A Go program would go round the shim for a driver that is named, and for WSL's.
	named := strings.HasPrefix(s.DriverPath, "/usr/lib/wsl/")
	var result []string
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "LD_LIBRARY_PATH":
			search = append(search, slices.DeleteFunc(filepath.SplitList(value), func(other string) bool { return other == dir })...)
		case "CUDACTX_LIBRARY":
			named = named || value != ""
		case CopyVariable:
		default:
			result = append(result, entry)
		}
	}
	if named {
		result = append(result, "CUDACTX_LIBRARY="+filepath.Join(dir, libraryName))
	}
	return append(result, CopyVariable+"="+dir, "LD_LIBRARY_PATH="+strings.Join(search, ":")), nil
}

// cacheRoots is where copies may go, best first. A container's home is often
// read-only, and its /tmp sometimes noexec.
func cacheRoots() (roots []string) {
	if cache, err := os.UserCacheDir(); err == nil {
		roots = append(roots, filepath.Join(cache, "cudactx"))
	}
	for _, shared := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.TempDir()} {
		if shared != "" {
			roots = append(roots, filepath.Join(shared, "cudactx-"+strconv.Itoa(os.Geteuid())))
		}
	}
	return roots
}

// store returns a directory that holds the content under the driver's name.
func store(content []byte, roots []string) (string, error) {
	var failures []error
	for _, root := range roots {
		dir, err := storeIn(root, content)
		if err == nil {
			return dir, nil
		}
		failures = append(failures, fmt.Errorf("  %q: %w", root, err))
	}
	return "", fmt.Errorf("there is no place for the shim; set XDG_CACHE_HOME to a directory that only you can write to, "+
		"on a file system without noexec\n%w", errors.Join(failures...))
}

func storeIn(root string, content []byte) (string, error) {
	root, err := makePrivate(root)
	if err != nil {
		return "", err
	}
	const nameBytes = 12
	hash := sha256.Sum256(content)
	dir, err := makePrivate(filepath.Join(root, hex.EncodeToString(hash[:nameBytes])))
	if err != nil {
		return "", err
	}
	// A driver that is opened by this other name would be taken for libcuda.so.1 from then on.
	if err := os.Symlink(libraryName, filepath.Join(dir, "libcuda.so")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	path := filepath.Join(dir, libraryName)
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return dir, nil
	}
	return dir, replaceFile(path, content)
}

// makePrivate makes a directory if need be, and returns its path without links. It
// refuses one in which others could put a library, or from which none can be loaded.
func makePrivate(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", errors.New("it is not an absolute path")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(dir, ":;$") {
		return "", errors.New("LD_LIBRARY_PATH cannot hold a path with :, ; or $ in it")
	}
	var system unix.Statfs_t
	if err := unix.Statfs(dir, &system); err != nil {
		return "", err
	}
	if system.Flags&unix.ST_NOEXEC != 0 {
		return "", errors.New("its file system is mounted noexec")
	}
	for path := dir; path != "/"; path = filepath.Dir(path) {
		var info unix.Stat_t
		if err := unix.Lstat(path, &info); err != nil {
			return "", err
		}
		// In a sticky directory above ours, such as /tmp, others cannot replace what is not theirs.
		othersWrite := info.Mode&0o022 != 0 && (path == dir || info.Mode&unix.S_ISVTX == 0)
		if othersWrite || (info.Uid != 0 && int(info.Uid) != os.Geteuid()) {
			return "", fmt.Errorf("other users can write to %q", path)
		}
	}
	return dir, nil
}

// replaceFile is atomic, so that a program never loads half a library.
func replaceFile(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
