//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestCopiesAreAddressedByContentAndMended(t *testing.T) {
	roots := []string{filepath.Join(t.TempDir(), "new", "cache")}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			dir, err := shim.Store([]byte("one"), roots)
			content, _ := os.ReadFile(filepath.Join(dir, "libcuda.so.1"))
			Equal(t, "what each finds", fmt.Sprint(string(content), err), "one<nil>")
		})
	}
	group.Wait()
	dir := Must(shim.Store([]byte("one"), roots))(t)
	Equal(t, "permissions", Must(os.Stat(dir))(t).Mode().Perm(), 0o755)
	Equal(t, "files", len(Must(os.ReadDir(dir))(t)), 4)
	Equal(t, "other content shares the directory", Must(shim.Store([]byte("two"), roots))(t) == dir, false)

	Place(t, []byte("damaged"), dir, "libcuda.so.1")
	Must(shim.Store([]byte("one"), roots))(t)
	Equal(t, "content", string(Must(os.ReadFile(filepath.Join(dir, "libcuda.so")))(t)), "one")
}

func TestUnfitDirectoriesAreRefused(t *testing.T) {
	withMode := func(mode uint32) string {
		dir := t.TempDir()
		Check(t, unix.Chmod(dir, mode))
		return dir
	}
	unfit := map[string]string{
		withMode(0o770):                           "other users can write",
		withMode(0o1777):                          "other users can write",
		withMode(0o777) + "/below":                "other users can write",
		Place(t, nil, t.TempDir(), "file") + "/x": "not a directory",
		t.TempDir() + "/a:b":                      "LD_LIBRARY_PATH cannot",
		"relative":                                "not an absolute path",
	}
	if owned := t.TempDir(); os.Chown(owned, os.Geteuid()+1, -1) == nil {
		unfit[owned] = "other users can write"
	}
	if owned := t.TempDir(); os.Chown(owned, 65534, -1) == nil { // outside a user namespace, nobody is somebody
		unfit[owned+"/home/cache"] = "other users can write"
	}
	for root, reason := range unfit {
		WantText(t, fmt.Sprint(ErrorOf(shim.Store(nil, []string{root}))), reason, "XDG_CACHE_HOME")
		next := Must(filepath.EvalSymlinks(withMode(0o1777)))(t) + "/own"
		Equal(t, "the next is used", filepath.Dir(Must(shim.Store(nil, []string{root, next}))(t)), next)
	}
}

func TestOnlyACacheIsOpenedToOthers(t *testing.T) {
	old, private := filepath.Join(t.TempDir(), "cudactx"), filepath.Join(t.TempDir(), "keys")
	link := filepath.Join(t.TempDir(), "cudactx")
	Check(t, errors.Join(os.Mkdir(old, 0o700), os.Mkdir(private, 0o700), os.Symlink(private, link)))
	for cache, want := range map[string]os.FileMode{old: 0o755, link: 0o700} {
		Must(shim.Store(nil, []string{cache}))(t)
		Equal(t, cache, Must(os.Stat(cache))(t).Mode().Perm(), want)
	}
}
